#include "backend/kernels/loop_order.h"

#include <algorithm>

#include "ir/linear.h"
#include "ir/loop_tree.h"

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

std::optional<ir::Nest> reorderedForHoisting(const ir::Nest& nest, const ir::Value& result, const Target& target) {
  // Another order of stores may cost RAM, so it must be clearly faster.
  constexpr double kLeastGain = 2;
  // Vectors choose their own loop.
  if (nest.ordered || !nest.isFixed() || nest.axes.size() < 2 || target.isa.vectorBytes() > 0) return std::nullopt;
  const bool isCached = !target.ram.waits.empty() && target.ram.waits.back().cacheBytes > 0;
  std::optional<ir::Nest> best;
  double least = workOf(loopTreeOf(nest, result)) / kLeastGain;
  for (ptrdiff_t axis = 0; axis + 1 < std::ssize(nest.axes); ++axis) {
    ir::Nest moved = nest;
    std::rotate(moved.axes.begin() + axis, moved.axes.begin() + axis + 1, moved.axes.end());
    const double work = workOf(loopTreeOf(moved, result));
    if (work >= least || (isCached && thrashes(moved, result, target.ram.waits.back()))) continue;
    least = work;
    best = std::move(moved);
  }
  return best;
}

}  // namespace onnx2rv::backend
