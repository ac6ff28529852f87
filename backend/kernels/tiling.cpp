#include "backend/kernels/tiling.h"

#include <algorithm>
#include <numeric>

#include "backend/kernels/im2col.h"
#include "support/rounding.h"

namespace onnx2rv::backend {
namespace {

constexpr int64_t kMostRows = 32;
/// What is left of an offset's reach beside the terms of one iteration.
constexpr int64_t kRowReach = 1900;

bool fitsRegisters(const Layer& layer, const Tiling& tiling, int64_t scalarRegisters) {
  if (layer.usesVectors()) {
    // Beyond 16 pixels a tile gains next to nothing, and its pointers would not fit.
    const int64_t groups = kVectorRegisters / layer.registersFor(tiling.columns, layer.traits.sumBytes);
    return tiling.rows + 1 + layer.traits.temporaries + layer.scaleRegisters() <= groups &&
           tiling.rows <= (layer.target.isa.isEmbedded() ? 6 : 16);
  }
  // The factors of the tile's shorter side are held while those of the longer side pass through one register.
  int64_t needed = tiling.rows * tiling.columns + std::min(tiling.rows, tiling.columns) + 1 + layer.traits.temporaries;
  needed += tiling.columns * layer.scaleRegisters();
  if (layer.traits.bank == Bank::Integer) needed += 3 + (!tiling.usesIm2col && layer.convertsInputs() ? 1 : 0);
  // A second register for the passing factors lets the next one load while this one is used.
  if (layer.traits.temporaries == 0) ++needed;
  return needed <= scalarRegisters;
}

Work workOfTerm(const Layer& layer, const Tiling& tiling, int64_t rows, int64_t columns) {
  const Arithmetic::Traits& traits = layer.traits;
  // A load beyond an offset's reach needs an address made for it.
  const auto farLoads = [&](int64_t loads, int64_t stride) {
    return arithmeticInstructions(2 * real(std::min(loads - 1, (loads - 1) * stride / 1800)));
  };
  const int64_t across = tiling.source().stridesIn(layer).across;
  const int64_t perPointer = rowsPerPointer(layer, across);
  const int64_t extraPointers = (rows - 1) / perPointer;
  const Work addresses = arithmeticInstructions(real(extraPointers) / real(tiling.unroll)) +
                         (perPointer == kMostRows ? farLoads(rows, across) : Work());
  const Work input = tiling.source().workOfLoad(layer);
  int64_t weightStride = layer.constantWeights ? 1 : layer.operation.weightIndex(0, 1, 0);
  if (layer.operation.tied) weightStride = layer.outputWeightBytes() / layer.weightBytes;
  if (!layer.usesVectors())
    return addresses + workOfScalarTerm(layer, rows, columns, input) +
           farLoads(columns, weightStride * layer.weightBytes);

  const auto registers = [&](int bytes) { return real(layer.registersFor(columns, bytes)); };
  // A strided load fetches its lanes one by one.
  const Work loading =
      Work::of(InstructionClass::VectorLoad, weightStride == 1 ? registers(layer.weightBytes) : real(columns));
  const Work widening = Work::of(InstructionClass::VectorAlu, traits.factorBytes > layer.weightBytes ? 1 : 0);
  const Work weight =
      arithmeticInstructions(1) + loading + registers(traits.factorBytes) * (widening + layer.codec.decoding());
  return addresses + weight + real(rows) * (input + traits.product.repeated(registers(traits.sumBytes)));
}

Work workOfTile(const Layer& layer, const Tiling& tiling, int64_t rows, int64_t columns) {
  constexpr double kSetUp = 14;
  const int64_t sumsInRow = layer.usesVectors() ? layer.registersFor(columns, layer.traits.sumBytes) : columns;
  Work once = real(rows * sumsInRow) * layer.traits.output + arithmeticInstructions(2 * real(sumsInRow) + kSetUp);
  if (const ScaledWeights* scaled = layer.codec.scaled()) {
    const Work block = real(sumsInRow * layer.scaleRegisters()) * scalarLoad(4) + arithmeticInstructions(4);
    once += block.repeated(real(scaled->table().blocks()));
  }
  return workOfTerms(workOfTerm(layer, tiling, rows, columns), layer.reductionSize, tiling.unroll) + once;
}

std::vector<int64_t> widthsFor(const Layer& layer) {
  std::vector<int64_t> widths(std::min<int64_t>(layer.groupOutputs(), 32));
  std::iota(widths.begin(), widths.end(), 1);
  if (layer.usesVectors()) widths = layer.laneChoices(layer.groupOutputs());
  if (layer.weightOrder) std::erase_if(widths, [&](int64_t width) { return width > layer.weightOrder->channels; });
  return widths;
}

}  // namespace

int64_t rowsPerPointer(const Layer& layer, int64_t across) {
  const bool integersAreFree = layer.usesVectors() || layer.traits.bank != Bank::Integer;
  return integersAreFree ? std::min(kRowReach / across + 1, kMostRows) : kMostRows;
}

std::vector<Tiling> tilingsFor(const Layer& layer) {
  const std::vector<int64_t> widths = widthsFor(layer);
  const int64_t scalarRegisters = std::ssize(allocatableRegisters(layer.target.isa, layer.traits.bank));
  std::vector<Tiling> tilings;
  for (const bool usesIm2col : {false, true}) {
    if (usesIm2col ? layer.isCounted() : !layer.isPointwise()) continue;
    for (int64_t rows = 1; rows <= std::min(layer.pixelsPerSet(), kMostRows); ++rows) {
      for (const int64_t columns : widths) {
        for (const int64_t unroll : {2, 4, 6, 8}) {
          const Tiling tiling{rows, columns, unroll, usesIm2col,
                              layer.weightOrder ? layer.weightOrder->channels : columns};
          if ((rows == 1 && columns == widths[0]) || fitsRegisters(layer, tiling, scalarRegisters))
            tilings.push_back(tiling);
        }
      }
    }
  }
  return tilings;
}

Work workOfChannels(const Layer& layer, const Tiling& tiling, int64_t rows) {
  Work work;
  for (const Run& slabs : piecesOf(layer.groupOutputs(), tiling.slab)) {
    for (const Run& columns : piecesOf(slabs.size, tiling.columns)) {
      const int64_t tiles = slabs.count * columns.count;
      if (tiles > 0) work += workOfTile(layer, tiling, rows, columns.size).repeated(real(tiles));
    }
  }
  return work;
}

Work workOf(const Layer& layer, const Tiling& tiling) {
  const int64_t pixels = layer.pixelsPerSet();
  Work work = tiling.usesIm2col ? workOfPanels(layer) : Work();
  for (const Run& rows : piecesOf(pixels, tiling.rows)) {
    if (rows.count > 0) work += workOfChannels(layer, tiling, rows.size).repeated(real(rows.count));
  }
  work = work.repeated(real(layer.sets * layer.operation.groups));

  // Inputs that are read in place keep the output further back, and that distance adds up from layer to layer.
  const int64_t lead = std::min(tiling.rows, pixels - tiling.rows) * layer.outputPixelBytes();
  work.scratchBytes = real(tiling.usesIm2col ? tiling.rows * layer.reductionSize * layer.traits.panelBytes : 2 * lead);
  const int64_t readings = tiling.usesIm2col ? 1 : ceilDivide(layer.groupOutputs(), tiling.columns);
  work.inputBytesRead = real(readings * pixels * layer.reductionSize * layer.traits.inputBytes);
  noteWeightPasses(work, layer, ceilDivide(pixels, tiling.rows));
  return work;
}

}  // namespace onnx2rv::backend
