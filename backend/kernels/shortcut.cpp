#include "backend/kernels/shortcut.h"

#include <cmath>

#include "backend/kernels/cost.h"
#include "ir/support.h"

namespace onnx2rv::backend {
namespace {

/// For all the layer's channels, over `panels` panels of `terms` terms.
Cost productsCost(const Layer& layer, const Arithmetic::Traits& traits, const StoredTile& tile, int64_t terms,
                  double panels) {
  constexpr double kLoopCost = 3;
  constexpr double kTileOverhead = 12;
  const double storeCost = tile.lanes == 1 ? 1 : tile.lanes == 2 ? 4 : 11;
  const int64_t turns = tile.turns(terms);
  const int64_t written = terms - std::max<int64_t>(turns - 1, 0) * tile.unroll;
  Cost cost;
  for (const auto& [columns, count] :
       {std::pair(tile.columns, layer.outputs / tile.columns), std::pair(layer.outputs % tile.columns, int64_t{1})}) {
    if (columns == 0) continue;
    const double sums = real(tile.words * columns);
    const double loads = real(tile.words) + real(columns) * (1 + traits.weightCost);
    const double once = sums * storeCost + kTileOverhead;
    cost.executed += real(count) * (real(terms) * (sums * traits.productCost + loads) + real(turns) * kLoopCost + once);
    // A product that is a call takes far longer to run than it takes room.
    cost.code += real(written) * (sums * std::min(traits.productCost, 5.0) + loads) + once;
  }
  if (tile.lanes > 1) cost.executed += real(terms) * (real(tile.words * (3 * tile.lanes - 1)) + kLoopCost);
  cost.executed *= panels;
  return cost;
}

/// With one lane this stands for the tiled generator, which wastes no rows and finishes its sums in registers.
Cost directCost(const Layer& layer, const Arithmetic::Traits& traits, const StoredTile& tile) {
  const bool packed = tile.lanes > 1;
  const double pixels = real(layer.pixelsPerSet());
  const double panels = pixels / real(tile.rows());
  Cost cost = productsCost(layer, traits, tile, layer.terms, packed ? std::ceil(panels) : panels);
  cost.executed += pixels * real(layer.outputs) * (traits.outputCost + (packed ? 2 + 10 / real(tile.rows()) : -1));
  cost.code += real(tile.rows() * (packed ? 2 : tile.columns)) * traits.outputCost;
  if (packed || !layer.isPointwise()) {
    cost.executed += pixels * (real(layer.terms) * (2.3 + traits.inputCost) + 8);
    cost.code += 100;
    cost.scratch = real(layer.terms * tile.termBytes(traits) + (packed ? 4 * layer.outputs * tile.rows() : 0));
  }
  return cost;
}

Cost winogradCost(const Layer& layer, const Arithmetic::Traits& traits, const StoredTile& tile) {
  // For one channel of one block: the loads, the additions, the stores and the loop.
  const double inputCost = 16 * (2 + traits.inputCost) + 32 + 10;
  const double outputCost = 16 + 24 + 4 * (traits.outputCost + 2) + 8;
  constexpr double kBlockOverhead = 40;
  constexpr double kFinishOverhead = 20;
  const int64_t blocks = layer.images * ceilDivide(layer.outputRows, 2) * ceilDivide(layer.outputColumns, 2);
  Cost cost = productsCost(layer, traits, tile, layer.channels, 16 * real(ceilDivide(blocks, tile.rows())));
  cost.executed += real(blocks) * (real(layer.channels) * inputCost + real(layer.outputs) * outputCost +
                                   kBlockOverhead + real(ceilDivide(layer.outputs, tile.columns)) * kFinishOverhead);
  cost.code += 3 * inputCost + (layer.outputs % tile.columns > 0 ? 2 : 1) * outputCost + 150;
  cost.scratch = real(16 * (layer.channels * tile.termBytes(traits) + tile.rows() * tile.columns * traits.sumBytes) +
                      layer.outputColumns * layer.outputPixelBytes());
  cost.addedWeights = real(layer.channels * layer.outputs * (16 * traits.weightBytes - 9 * layer.traits.weightBytes));
  return cost;
}

int64_t mostLanes(const Arithmetic& arithmetic, const Isa& isa) {
  if (isa.xlen() != 64 || !isa.canMultiply()) return 1;
  return std::clamp(64 / arithmetic.sumBits().value_or(64), 1, 3);
}

/// The tiles that the registers hold.
std::vector<StoredTile> storedTilesFor(const Layer& layer, const Arithmetic::Traits& traits, int64_t lanes,
                                       const Isa& isa) {
  // The rows of one channel are finished together, so they too must fit.
  constexpr int64_t kMostRows = 18;
  // Beside the sums and the shorter side's factors: one of the longer side's, and the pointers or a second such factor.
  const int64_t available = std::ssize(allocatableRegisters(isa, traits.bank)) - 1 - std::max(traits.temporaries, 1) -
                            (traits.bank == Bank::Integer ? 3 : 0);
  std::vector<StoredTile> tiles;
  for (int64_t words = 1; words * lanes <= kMostRows; ++words) {
    for (int64_t columns = 1; columns <= layer.outputs; ++columns) {
      if (words * columns > 1 && words * columns + std::min(words, columns) > available) break;
      for (const int64_t unroll : {2, 4, 6, 8}) tiles.push_back({words, lanes, columns, unroll});
    }
  }
  return tiles;
}

bool hasWinogradShape(const Layer& layer) {
  const auto suits = [](const ir::WindowAxis& axis) {
    return axis.size == 3 && axis.stride == 1 && axis.dilation == 1;
  };
  return suits(layer.operation.rows) && suits(layer.operation.columns);
}

}  // namespace

std::optional<Shortcut> chooseShortcut(const Layer& layer, const Isa& isa) {
  // Both need more scratch and more code than the tiled generator.
  if (layer.goal.ram || layer.goal.size || layer.usesVectors()) return std::nullopt;
  if (!layer.operation.weights.isConstant() || layer.sets > 1 || layer.operation.groups > 1 || layer.terms == 0 ||
      layer.pixelsPerSet() < 2 || suitsDepthwise(layer)) {
    return std::nullopt;
  }

  // The estimates are rough, so a shortcut must win clearly.
  constexpr double kMargin = 1.05;
  std::optional<Shortcut> best;
  double lowest = std::numeric_limits<double>::infinity();
  const auto consider = [&](const Arithmetic& arithmetic, bool winograd) {
    const Arithmetic::Traits traits = arithmetic.traits();
    for (int64_t lanes = mostLanes(arithmetic, isa); lanes > 0; --lanes) {
      const bool plain = !winograd && lanes == 1;
      for (const StoredTile& tile : storedTilesFor(layer, traits, lanes, isa)) {
        const Cost cost = (winograd ? winogradCost : directCost)(layer, traits, tile);
        const double price = cost.priceFor(layer.goal) * (plain ? 1 : kMargin);
        if (price >= lowest) continue;
        lowest = price;
        best = plain ? std::nullopt : std::optional(Shortcut{winograd, tile});
      }
    }
  };
  consider(layer.arithmetic, false);
  if (hasWinogradShape(layer) && !layer.goal.plainWeights) {
    if (const std::unique_ptr<Arithmetic> transformed = layer.arithmetic.forWinograd()) consider(*transformed, true);
  }
  return best;
}

}  // namespace onnx2rv::backend
