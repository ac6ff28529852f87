#include "backend/kernels/jamming.h"

#include <algorithm>
#include <numeric>

#include "ir/linear.h"
#include "ir/loop_tree.h"

namespace onnx2rv::backend {
namespace {

/// Jamming changes the order of the stores, so no two nests may store to one address.
bool storeApart(const ir::Nest& a, const ir::Nest& b) {
  if (a.address.range().high < b.address.range().low || b.address.range().high < a.address.range().low) return true;
  const ir::Linear first = ir::Linear::of(a.address);
  const ir::Linear second = ir::Linear::of(b.address);
  int64_t spacing = 0;
  for (const ir::Linear* address : {&first, &second}) {
    for (const ir::Linear::Term& term : address->terms) spacing = std::gcd(spacing, term.stride);
  }
  return spacing > 0 && (first.offset - second.offset) % spacing != 0;
}

/// Returns the run with one more nest, or nothing if that cannot share its loops.
std::optional<std::vector<ir::Nest>> joinedBy(std::vector<ir::Nest> run, const ir::Nest& nest) {
  const auto runsInAnyOrder = [](const ir::Nest& each) { return !each.ordered && each.isFixed(); };
  const std::vector<ir::Expr>& axes = run.front().axes;
  if (!runsInAnyOrder(run.front()) || !runsInAnyOrder(nest) ||
      !std::ranges::equal(axes, nest.axes, {}, &ir::Expr::tripCount, &ir::Expr::tripCount) ||
      !std::ranges::all_of(run, [&](const ir::Nest& other) { return storeApart(other, nest); }))
    return std::nullopt;
  ir::Rewriter rename;
  for (size_t axis = 0; axis < axes.size(); ++axis) rename.replace(nest.axes[axis], axes[axis]);
  run.push_back(rewritten(nest, rename));
  ir::Rewriter merge = ir::commonSubexpressions();
  for (ir::Nest& each : run) each = rewritten(each, merge);
  return run;
}

}  // namespace

std::vector<std::vector<ir::Nest>> jammed(std::span<const ir::Nest> nests, const ir::Value& result) {
  // More results than these would not stay in registers, and sharing only a loop's counter is not worth any.
  constexpr size_t kMostNests = 8;
  constexpr double kMostShareOfWork = 0.8;
  std::vector<std::vector<ir::Nest>> runs;
  for (size_t first = 0; first < nests.size(); first += runs.back().size()) {
    std::optional<std::vector<ir::Nest>> run = runs.emplace_back(1, coalesced(nests[first]));
    const auto workIn = [&](const auto& some) { return workOf(loopTreeOf(some, result)); };
    // Neighbours may share nothing where later ones do, as the real and imaginary parts of a plain sum.
    double workApart = nests.size() > 1 ? workIn(*run) : 0;
    for (size_t next = first + 1; next < std::min(nests.size(), first + kMostNests); ++next) {
      const ir::Nest nest = coalesced(nests[next]);
      run = joinedBy(std::move(*run), nest);
      if (!run) break;
      workApart += workIn(nest);
      if (workIn(*run) <= kMostShareOfWork * workApart) runs.back() = *run;
    }
  }
  return runs;
}

}  // namespace onnx2rv::backend
