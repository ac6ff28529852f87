// A contraction of small integers on RV64, with two or three pixels in each register.
//
//   for each few pixels:          gather their inputs into a panel, and pack its fields
//     for each few channels:      a tile of sums, stored field by field
//     for each channel:           finish those sums
#include "backend/kernels/im2col.h"
#include "backend/kernels/plan.h"
#include "backend/kernels/stored_tile.h"
#include "support/rounding.h"

namespace onnx2rv::backend {
namespace {

using enum Opcode;

/// Makes the outputs of the first `rows` pixels from the stored sums.
void finishPixels(MachineBuilder& code, const Layer& layer, const StoredTile& tile, int64_t rows, const Address& stored,
                  ContractionPointers pointers) {
  code.comment("finish the sums");
  pointers = pointers.copied(code);
  const Reg source = code.pointerTo(stored);
  code.sweep(source, 4 * tile.rows(), layer.blockOutputs, [&] {
    const Reg start = layer.arithmetic.loadStart(code, {pointers.parameters});
    std::vector<Reg> sums(rows);
    for (int64_t row = 0; row < rows; ++row) sums[row] = code.load(Lw, {source, 4 * row});
    for (const Reg sum : sums) code.assign(sum, Add, sum, start);
    layer.finishTile(code, {sums}, pointers);
    pointers.advanceOutputs(code, layer.traits.outputBytes);
    code.advance(pointers.parameters, layer.traits.channelBytes);
  });
}

EmittedLayer emitPacked(MachineBuilder& code, const Layer& layer, const StoredTile& tile,
                        const ContractionPointers& pointers) {
  const int64_t pixels = layer.pixelsPerSet();
  const int64_t rest = pixels % tile.rows();
  const Address stored{pointers.scratch, layer.reductionSize * tile.termBytes(layer.traits)};

  // What a last, narrower panel leaves stale is in the upper fields, which cannot disturb the lower.
  Im2colPacker packer(code, layer, pointers.input, tile.rows());
  const Reg remaining = code.constant(pixels);
  const Label lastPanel = code.newLabel();
  code.loop(real(ceilDivide(pixels, tile.rows())), [&] {
    const Reg count = code.copy(code.constant(tile.rows()));
    if (rest > 0) code.lowerTo(count, remaining);
    packer.pack(code.plus(pointers.scratch, tile.unpackedOffset(layer.traits, layer.reductionSize)), count);
    packFields(code, layer, tile, pointers.scratch, layer.reductionSize);

    const Reg weights = code.copy(pointers.weights);
    const Reg sums = code.pointerTo(stored);
    repeatForChannels(code, tile, layer.blockOutputs, [&](const StoredTile& part) {
      emitStoredTile(code, layer, part, layer.reductionSize, code.copy(pointers.scratch), weights, sums);
      code.advance(sums, 4 * part.rows() * part.columns);
    });

    code.advance(remaining, -tile.rows());
    if (rest > 0) code.branch({Blt, remaining}, lastPanel, 0);
    finishPixels(code, layer, tile, tile.rows(), stored, pointers);
    pointers.advanceOutputs(code, tile.rows() * layer.outputPixelBytes());
    return Condition{Bne, remaining};
  });
  code.bind(lastPanel);
  if (rest > 0) finishPixels(code, layer, tile, rest, stored, pointers);
  return {fmt::format("packed_{}x{}", tile.rows(), tile.columns), layer.packWeightsForTiles(tile.columns),
          stored.offset + 4 * tile.rows() * layer.outputs, layer.overlapLead(0)};
}

Work workOfPacked(const Layer& layer, const StoredTile& tile) {
  constexpr double kFinishingLoop = 10;
  const int64_t panels = ceilDivide(layer.pixelsPerSet(), tile.rows());
  const Work output =
      scalarLoad(4) + arithmeticInstructions(1 + kFinishingLoop / real(tile.rows())) + layer.traits.output;
  Work work = workOfPanels(layer) + workOfPanel(layer, tile, layer.reductionSize).repeated(real(panels)) +
              output.withoutCode().repeated(real(layer.pixelsPerSet() * layer.outputs));
  // The last panel, which may be narrower, finishes its sums with code of its own.
  work.code += 2 * real(tile.rows()) * layer.traits.output.code;
  work.scratchBytes = real(layer.reductionSize * tile.termBytes(layer.traits) + 4 * layer.outputs * tile.rows());
  noteWeightPasses(work, layer, panels);
  return work;
}

}  // namespace

Plans offerPacked(const Layer& layer) {
  if (!suitsStoredTiles(layer)) return {};
  Plans plans;
  for (const StoredTile& tile : storedTilesFor(layer, 2)) {
    const auto emit = [tile](MachineBuilder& code, const Layer& emitted, const ContractionPointers& pointers) {
      return emitPacked(code, emitted, tile, pointers);
    };
    plans.push_back({.work = workOfPacked(layer, tile),
                     .emit = emit,
                     .weightOrder = WeightOrder{tile.columns},
                     .isShortcut = true,
                     .gathering = workOfPacked(layer.withoutOutputs(), tile)});
  }
  return plans;
}

}  // namespace onnx2rv::backend
