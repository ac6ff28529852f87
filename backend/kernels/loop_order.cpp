#include "backend/kernels/loop_order.h"

#include <algorithm>

#include "ir/linear.h"

namespace onnx2rv::backend {
namespace {

/// In any other nest, the order of the loops decides what can be hoisted out of them.
bool onlyMoves(const ir::Nest& nest) {
  const std::vector<ir::Expr> nodes = nodesOf(nest.value);
  const auto reduces = [](const ir::Expr& node) { return isReduction(node.op()); };
  return !nest.ordered && nest.isFixed() && std::ranges::none_of(nodes, reduces) &&
         std::ranges::count(nodes, ir::Op::Load, &ir::Expr::op) == 1;
}

bool thrashes(const ir::Nest& original, const ir::Value& result, const Waits& cache) {
  const ir::Nest nest = coalesced(original);
  if (nest.axes.size() < 2) return false;
  const ir::Expr& innermost = nest.axes.back();
  const auto losesLines = [&](const ir::Expr& address, const ir::Value& tensor) {
    const int64_t stride = std::abs(ir::Linear::of(address).strideOf(innermost)) * tensor.elementBytes();
    return !holdsColumn(cache, stride, innermost.tripCount());
  };
  return losesLines(nest.address, result) || std::ranges::any_of(nodesOf(nest.value), [&](const ir::Expr& node) {
           return node.op() == ir::Op::Load && losesLines(node.operand(0), node.source());
         });
}

}  // namespace

std::optional<ir::Nest> reorderedForCache(const ir::Nest& nest, const ir::Value& result, const Target& target) {
  if (target.ram.waits.empty() || target.ram.waits.back().cacheBytes == 0 || !onlyMoves(nest)) return std::nullopt;
  const Waits& cache = target.ram.waits.back();
  if (!thrashes(nest, result, cache)) return std::nullopt;
  // Swapping two neighbours either shortens the column or walks another, and the inner ones disturb the least.
  for (size_t axis = nest.axes.size() - 1; axis > 0; --axis) {
    ir::Nest swapped = nest;
    std::swap(swapped.axes[axis - 1], swapped.axes[axis]);
    if (!thrashes(swapped, result, cache)) return swapped;
  }
  return std::nullopt;
}

}  // namespace onnx2rv::backend
