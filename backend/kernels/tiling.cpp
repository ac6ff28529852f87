#include "backend/kernels/tiling.h"

#include <numeric>

#include "backend/kernels/cost.h"
#include "backend/kernels/panel.h"
#include "backend/machine/pipeline.h"

namespace onnx2rv::backend {
namespace {

constexpr int64_t kMostRows = 32;
/// What is left of an offset's reach beside the terms of one turn.
constexpr int64_t kRowReach = 1900;

bool fitsRegisters(const Layer& layer, const Tiling& tiling, const Isa& isa, int64_t scalarRegisters) {
  if (layer.usesVectors()) {
    // Beyond 16 pixels a tile gains next to nothing, and its pointers would not fit.
    const int64_t groups = kVectorRegisters / layer.registersFor(tiling.columns, layer.traits.sumBytes, isa);
    return tiling.rows + 1 + layer.traits.temporaries <= groups && tiling.rows <= (isa.isEmbedded() ? 6 : 16);
  }
  // The factors of the tile's shorter side are held while those of the longer side pass through one register.
  int64_t needed = tiling.rows * tiling.columns + std::min(tiling.rows, tiling.columns) + 1 + layer.traits.temporaries;
  if (layer.traits.bank == Bank::Integer) needed += 3 + (!tiling.staged && layer.traits.inputCost > 0 ? 1 : 0);
  // A second register for the passing factors lets the next one load while this one is used.
  if (layer.traits.temporaries == 0) ++needed;
  return needed <= scalarRegisters;
}

/// Of one term of one tile.
double termCost(const Layer& layer, const Tiling& tiling, int64_t rows, int64_t columns, const Isa& isa) {
  const Arithmetic::Traits& traits = layer.traits;
  // A load beyond an offset's reach needs an address made for it.
  const auto farLoads = [&](int64_t loads, int64_t stride) {
    return 2 * real(std::min(loads - 1, (loads - 1) * stride / 1800));
  };
  const int64_t across = tiling.staged ? panelStrides(layer, tiling.rows).across : layer.inputPixelBytes();
  const int64_t perPointer = rowsPerPointer(layer, across);
  double cost =
      real(rows) * (1 + (tiling.staged ? 0 : traits.inputCost)) + real((rows - 1) / perPointer) / real(tiling.unroll);
  if (perPointer == kMostRows) cost += farLoads(rows, across);
  const int64_t weightStride = layer.operation.weights.isConstant() ? 1 : layer.operation.weightIndex(0, 1, 0);
  if (!layer.usesVectors()) {
    return cost + real(rows * columns) * traits.productCost + real(columns) * (1 + traits.weightCost) +
           farLoads(columns, weightStride * traits.weightBytes);
  }
  const auto cycles = [&](int bytes) { return real(layer.registersFor(columns, bytes, isa)); };
  const double widening = traits.factorBytes > traits.weightBytes ? 1 : 0;
  return cost + real(rows) * traits.productCost * cycles(traits.sumBytes) + 1 +
         (weightStride == 1 ? cycles(traits.weightBytes) : real(columns)) +
         (widening + traits.weightCost) * cycles(traits.factorBytes);
}

Cost tileCost(const Layer& layer, const Tiling& tiling, int64_t rows, int64_t columns, const Isa& isa) {
  constexpr double kLoopCost = 3 + kTakenBranchCycles;
  constexpr double kTileOverhead = 14;
  const double term = termCost(layer, tiling, rows, columns, isa);
  const int64_t operations = layer.usesVectors() ? layer.registersFor(columns, layer.traits.sumBytes, isa) : columns;
  const double once = real(rows * operations) * layer.traits.outputCost + 2 * real(operations) + kTileOverhead;
  const int64_t turns = tiling.turns(layer.terms);
  const int64_t written = layer.terms - std::max<int64_t>(turns - 1, 0) * tiling.unroll;
  // A product that is a call, or works on a group of registers, takes far longer to run than it takes room.
  const double product = layer.traits.productCost;
  const double hidden =
      real(rows) * (layer.usesVectors() ? real(operations - 1) * product : real(columns) * std::max(product - 5, 0.0));
  return {real(layer.terms) * term + real(turns) * kLoopCost + once, real(written) * (term - hidden) + once};
}

/// Of gathering one pixel's inputs.
double stagingCost(const Layer& layer, const Isa& isa) {
  const Arithmetic::Traits& traits = layer.traits;
  if (!layer.usesVectors()) return real(layer.terms) * (2.3 + traits.inputCost) + 8;
  const int64_t registers = ceilDivide(layer.terms * traits.stagedBytes, isa.vectorBytes());
  return real(registers) * (2.3 + traits.inputCost) + 4 * real(layer.operation.rows.size) + 8;
}

Cost layerCost(const Layer& layer, const Tiling& tiling, const Isa& isa) {
  // Whole tiles, and one smaller tile for what is left over.
  const auto parts = [](int64_t total, int64_t size) {
    return std::array{std::pair(size, total / size), std::pair(total % size, int64_t{total % size > 0 ? 1 : 0})};
  };
  Cost cost;
  for (const auto& [rows, rowCount] : parts(layer.pixelsPerSet(), tiling.rows)) {
    for (const auto& [slab, slabCount] : parts(layer.groupOutputs(), tiling.slab)) {
      for (const auto& [columns, columnCount] : parts(slab, tiling.columns)) {
        if (rowCount * slabCount * columnCount == 0) continue;
        const Cost tile = tileCost(layer, tiling, rows, columns, isa);
        cost.executed += tile.executed * real(rowCount * slabCount * columnCount);
        cost.code += tile.code;
      }
    }
  }
  if (tiling.staged) {
    cost.executed += real(layer.pixelsPerSet()) * stagingCost(layer, isa);
    cost.code += 40;
    cost.scratch = static_cast<double>(tiling.rows * layer.terms * layer.traits.stagedBytes);
  }
  // Inputs that are read in place keep the output further back, and that distance adds up from layer to layer.
  if (!tiling.staged)
    cost.scratch =
        2 * static_cast<double>(std::min(tiling.rows, layer.pixelsPerSet() - tiling.rows) * layer.outputPixelBytes());
  cost.executed *= static_cast<double>(layer.sets * layer.operation.groups);
  return cost;
}

std::vector<int64_t> widthsFor(const Layer& layer, const Isa& isa) {
  if (layer.usesVectors()) return layer.laneChoices(layer.groupOutputs(), isa);
  std::vector<int64_t> widths(std::min<int64_t>(layer.groupOutputs(), 32));
  std::iota(widths.begin(), widths.end(), 1);
  return widths;
}

/// A `slab` of 0 is as wide as the tile.
std::vector<std::pair<Tiling, Cost>> candidatesFor(const Layer& layer, const std::vector<int64_t>& widths, int64_t slab,
                                                   const Isa& isa) {
  std::vector<std::pair<Tiling, Cost>> candidates;
  const int64_t scalarRegisters = std::ssize(allocatableRegisters(isa, layer.traits.bank));
  for (const bool staged : {false, true}) {
    if (staged ? layer.isCounted() : !layer.isPointwise()) continue;
    for (int64_t rows = 1; rows <= std::min(layer.pixelsPerSet(), kMostRows); ++rows) {
      for (const int64_t columns : widths) {
        for (const int64_t unroll : {2, 4, 6, 8}) {
          const Tiling tiling{rows, columns, unroll, staged, std::max(slab, columns)};
          // The smallest tile is always possible, if need be with spills.
          if ((rows == 1 && columns == widths[0]) || fitsRegisters(layer, tiling, isa, scalarRegisters))
            candidates.emplace_back(tiling, layerCost(layer, tiling, isa));
        }
      }
    }
  }
  return candidates;
}

Tiling bestOf(const std::vector<std::pair<Tiling, Cost>>& candidates, const Layer& layer) {
  // No saving of code or RAM is worth more than this factor in time.
  constexpr double kMostSlowdown = 1.25;
  const double fastest =
      std::ranges::min(candidates, {}, [](const auto& candidate) { return candidate.second.executed; }).second.executed;
  const auto rank = [&](const std::pair<Tiling, Cost>& candidate) {
    const Cost& cost = candidate.second;
    // A layer that runs for under some thousand instructions may as well be small.
    return std::pair(cost.executed > kMostSlowdown * fastest + 1000, cost.priceFor(layer.goal));
  };
  return std::ranges::min(candidates, {}, rank).first;
}

/// The best tile's width for one row, among those that taller and narrower tiles divide well.
int64_t slabFor(Layer layer, const Isa& isa) {
  constexpr int64_t kTileSide = 4;
  layer.outputRows = layer.outputColumns = 1;
  std::vector<int64_t> widths = widthsFor(layer, isa);
  if (!layer.usesVectors() && !isa.isEmbedded())
    std::erase_if(widths, [&](int64_t width) { return width % kTileSide != 0 && width != layer.groupOutputs(); });
  return bestOf(candidatesFor(layer, widths, 0, isa), layer).columns;
}

}  // namespace

int64_t rowsPerPointer(const Layer& layer, int64_t across) {
  const bool integersAreFree = layer.usesVectors() || layer.traits.bank != Bank::Integer;
  return integersAreFree ? std::min(kRowReach / across + 1, kMostRows) : kMostRows;
}

Tiling chooseTiling(const Layer& layer, const Isa& isa) {
  if (layer.pattern != nullptr) {
    Tiling tiling = chooseTiling(*layer.pattern, isa);
    tiling.rows = std::min(tiling.rows, layer.pixelsPerSet());
    return tiling;
  }
  std::vector<int64_t> widths = widthsFor(layer, isa);
  const int64_t slab = layer.isBlock ? slabFor(layer, isa) : 0;
  if (layer.isBlock) std::erase_if(widths, [&](int64_t width) { return width > slab; });
  return bestOf(candidatesFor(layer, widths, slab, isa), layer);
}

}  // namespace onnx2rv::backend
