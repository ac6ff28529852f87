// A contraction of small integers on RV64, with two or three pixels in each register.
//
//   for each few pixels:          gather their inputs into a panel, and pack its lanes
//     for each few channels:      a tile of sums, stored lane by lane
//     for each channel:           finish those sums
#include "backend/kernels/panel.h"
#include "backend/kernels/shortcut.h"

namespace onnx2rv::backend {
namespace {

using enum Opcode;

/// In the order in which the tiles read them.
Bytes weightsInTileOrder(const Layer& layer, const StoredTile& tile) {
  PackedWeights packed(layer.outputs * layer.terms * layer.traits.weightBytes);
  const int64_t termStride = layer.operation.weightIndex(0, 0, 1);
  const int64_t outputStride = layer.operation.weightIndex(0, 1, 0);
  for (int64_t first = 0; first < layer.outputs; first += tile.columns) {
    for (int64_t term = 0; term < layer.terms; ++term) {
      for (int64_t output = first; output < std::min(first + tile.columns, layer.outputs); ++output)
        layer.arithmetic.packWeight(packed, output * outputStride + term * termStride, term % 2 == 1);
    }
  }
  return std::move(packed).finish();
}

/// Makes the outputs of the first `rows` pixels from the stored sums.
void finishPixels(MachineBuilder& code, const Layer& layer, const StoredTile& tile, int64_t rows, const Address& stored,
                  ContractionPointers pointers) {
  code.comment("finish the sums");
  pointers.output = code.copy(pointers.output);
  pointers.parameters = code.copy(pointers.parameters);
  const Reg source = code.pointerTo(stored);
  code.sweep(source, 4 * tile.rows(), layer.outputs, [&] {
    const Reg start = layer.arithmetic.loadStart(code, {pointers.parameters});
    std::vector<Reg> sums(rows);
    for (int64_t row = 0; row < rows; ++row) sums[row] = code.load(Lw, {source, 4 * row});
    for (const Reg sum : sums) code.assign(sum, Add, sum, start);
    layer.finishTile(code, {sums}, pointers);
    code.advance(pointers.output, layer.traits.outputBytes);
    code.advance(pointers.parameters, layer.traits.channelBytes);
  });
}

}  // namespace

LayerLayout emitPacked(MachineBuilder& code, const Layer& layer, const StoredTile& tile,
                       const ContractionPointers& pointers) {
  ensure(!pointers.residual, "a quantised contraction has no residual");
  const int64_t pixels = layer.pixelsPerSet();
  const int64_t rest = pixels % tile.rows();
  const Address stored{pointers.scratch, layer.terms * tile.termBytes(layer.traits)};

  // What a last, narrower panel leaves stale is in the upper lanes, which cannot disturb the lower.
  PanelPacker packer(code, layer, pointers.input, tile.rows());
  const Reg remaining = code.constant(pixels);
  const Label lastPanel = code.newLabel();
  code.loop(pixels / tile.rows(), [&] {
    const Reg count = code.copy(code.constant(tile.rows()));
    if (rest > 0) code.lowerTo(count, remaining);
    packer.pack(code.plus(pointers.scratch, tile.stagingOffset(layer.traits, layer.terms)), count);
    packLanes(code, layer, tile, pointers.scratch, layer.terms);

    const Reg weights = code.copy(pointers.weights);
    const Reg sums = code.pointerTo(stored);
    repeatForChannels(code, tile, layer.outputs, [&](const StoredTile& part) {
      emitStoredTile(code, layer, part, layer.terms, code.copy(pointers.scratch), weights, sums);
      code.advance(sums, 4 * part.rows() * part.columns);
    });

    code.advance(remaining, -tile.rows());
    if (rest > 0) code.branch({Blt, remaining}, lastPanel);
    finishPixels(code, layer, tile, tile.rows(), stored, pointers);
    code.advance(pointers.output, tile.rows() * layer.outputPixelBytes());
    return Condition{Bne, remaining};
  });
  code.bind(lastPanel);
  if (rest > 0) finishPixels(code, layer, tile, rest, stored, pointers);
  return {weightsInTileOrder(layer, tile), stored.offset + 4 * tile.rows() * layer.outputs, layer.overlapLead(0)};
}

}  // namespace onnx2rv::backend
