#include "backend/kernels/held_weights.h"

#include <fmt/format.h>

#include "backend/kernels/holding.h"
#include "backend/machine/copying.h"
#include "ir/memory/plan.h"

namespace onnx2rv::backend {

int64_t holdParameters(MachineBuilder& code, const Layer& layer, const Plan& plan, int64_t bytes,
                       ContractionPointers& pointers) {
  if (!copiesParameters(layer, plan.holding) || bytes == 0) return 0;
  code.comment("copy the parameters to scratch");
  emitWordCopy(code, pointers.scratch, pointers.parameters, bytes, fetchesInTrip(layer));
  const int64_t taken = roundUp(bytes, ir::kArenaAlignment);
  pointers.parameters = code.copy(pointers.scratch);
  pointers.scratch = code.plus(pointers.scratch, taken);
  return taken;
}

EmittedLayer emitWithHeldWeights(MachineBuilder& code, const Layer& layer, const Plan& plan,
                                 const ContractionPointers& pointers) {
  using Place = Holding::Place;
  const Place place = plan.holding.place;
  if (place == Place::Cached && plan.holding.channels == 0) return plan.emit(code, layer, pointers);

  const int64_t width = plan.holding.channels == 0 ? layer.outputs : plan.holding.channels;
  const auto allBytes = static_cast<int64_t>(plan.work.weightBytes);
  const int64_t channelStep =
      layer.constantWeights ? plan.channelWeightBytes(layer) : layer.operation.weightIndex(0, 1, 0) * layer.weightBytes;
  const int64_t blockBytes = width == layer.outputs ? allBytes : width * channelStep;
  const int64_t copyBytes = place == Place::Copied ? roundUp(blockBytes, ir::kArenaAlignment) : 0;
  const auto prefetch = [&](Reg pointer, int64_t bytes) {
    emitPrefetch(code, pointer, bytes, layer.target.flash.waits[0].lineBytes, fetchesInTrip(layer));
  };

  EmittedLayer emitted;
  const auto emitBlock = [&](int64_t channels, int64_t weightBytes) {
    code.comment(fmt::format("the weights of {} channels serve all the pixels", channels));
    if (prefetchesParameters(layer, plan.holding)) prefetch(pointers.parameters, channels * layer.traits.channelBytes);
    if (place == Place::Prefetched) prefetch(pointers.weights, weightBytes);
    if (place == Place::Copied)
      emitWordCopy(code, pointers.scratch, pointers.weights, weightBytes, fetchesInTrip(layer));
    ContractionPointers own = pointers.copied(code);
    if (place == Place::Copied) {
      own.weights = code.copy(pointers.scratch);
      own.scratch = code.plus(pointers.scratch, copyBytes);
    }
    Layer block = layer;
    block.blockOutputs = channels / layer.operation.groups;
    emitted = plan.emit(code, block, own);
  };
  code.repeat(layer.outputs / width, [&] {
    emitBlock(width, blockBytes);
    if (width == layer.outputs) return;
    code.advance(pointers.weights, blockBytes);
    code.advance(pointers.parameters, width * layer.traits.channelBytes);
    pointers.blocks.advance(code, width);
    pointers.advanceOutputs(code, width * layer.traits.outputBytes);
  });
  if (const int64_t rest = layer.outputs % width) emitBlock(rest, allBytes - layer.outputs / width * blockBytes);

  ensure(!layer.constantWeights || std::ssize(emitted.packedWeights) == allBytes,
         "a generator's weights are not of the size that it counted");
  emitted.scratchBytes += copyBytes;
  if (width < layer.outputs) {
    emitted.method += fmt::format("_in_blocks_of_{}", width);
    emitted.overlapLead.reset();
  }
  return emitted;
}

}  // namespace onnx2rv::backend
