#include "ir/nest.h"

#include <algorithm>
#include <array>
#include <unordered_set>

#include "ir/linear.h"
#include "support/algorithms.h"

namespace onnx2rv::ir {
namespace {

/// The addresses of a nest, and the variables that it uses in any other way.
class AxisUses {
 public:
  explicit AxisUses(const Nest& nest) {
    address(nest.address);
    value(nest.value);
    for (const Expr& axis : nest.axes) {
      if (!axis.operands().empty()) value(axis);
    }
  }

  bool stepAsOne(const Expr& outer, const Expr& inner) const {
    return !asValue_.contains(outer) && !asValue_.contains(inner) &&
           std::ranges::all_of(addresses_, [&](const Linear& linear) {
             return linear.strideOf(outer) == linear.strideOf(inner) * inner.tripCount();
           });
  }

 private:
  void address(const Expr& expr) {
    const Linear linear = Linear::of(expr);
    addresses_.push_back(linear);
    for (const Linear::Term& term : linear.terms) {
      if (term.factor.op() != Op::Variable) value(term.factor);
    }
  }

  void value(const Expr& expr) {
    if (!asValue_.insert(expr).second) return;
    if (expr.op() == Op::Load) return address(expr.operand(0));
    for (const Expr& operand : expr.operands()) value(operand);
  }

  std::vector<Linear> addresses_;
  std::unordered_set<Expr> asValue_;
};

}  // namespace

std::vector<Expr> Nest::roots() const {
  std::vector<Expr> all = axes;
  all.push_back(address);
  all.push_back(value);
  return all;
}

bool Nest::isFixed() const {
  return std::ranges::all_of(axes, [](const Expr& axis) { return axis.operands().empty(); });
}

Nest rewritten(const Nest& nest, Rewriter& rewriter) {
  Nest result{{}, Linear::of(rewriter(nest.address)).toExpr(), rewriter(nest.value), nest.ordered};
  for (const Expr& axis : nest.axes) {
    if (const Expr replacement = rewriter(axis); !replacement.isLiteral()) result.axes.push_back(replacement);
  }
  return result;
}

std::optional<std::vector<Expr>> denseAxes(const Nest& nest, int64_t count) {
  const Linear address = Linear::of(nest.address);
  if (nest.ordered || address.offset != 0 || !address.isAffine() || address.terms.size() != nest.axes.size()) {
    return std::nullopt;
  }
  std::vector<Expr> axes;
  for (const auto& [axis, stride] : address.terms) {
    if (stride * axis.tripCount() != count) return std::nullopt;
    count = stride;
    axes.push_back(axis);
  }
  return count == 1 ? std::optional(axes) : std::nullopt;
}

Nest arranged(Nest nest) {
  if (nest.ordered) return nest;
  std::vector<Expr> reductions = nodesOf(nest.value);
  std::erase_if(reductions, [](const Expr& node) { return !isReduction(node.op()); });
  std::ranges::stable_sort(nest.axes, std::greater(), [&](const Expr& axis) {
    return std::ranges::count_if(reductions, [&](const Expr& reduction) { return reduction.dependsOn(axis); });
  });
  return nest;
}

std::optional<Nest> splitAcross(const Nest& nest, const Expr& address, int64_t boundary) {
  for (const auto& [axis, stride] : Linear::of(address).terms) {
    if (!contains(nest.axes, axis) || !axis.operands().empty() || stride <= 0 || boundary % stride != 0) continue;
    const int64_t inside = boundary / stride;
    if (inside == 1 || inside >= axis.tripCount() || axis.tripCount() % inside != 0) continue;
    const std::array parts{variable(axis.tripCount() / inside), variable(inside)};
    Nest split = nest;
    split.axes.insert(split.axes.erase(std::ranges::find(split.axes, axis)), parts.begin(), parts.end());
    Rewriter replace;
    replace.replace(axis, parts[0] * inside + parts[1]);
    return rewritten(split, replace);
  }
  return std::nullopt;
}

Nest coalesced(Nest nest) {
  for (size_t position = nest.axes.size(); position > 1; --position) {
    const Expr outer = nest.axes[position - 2];
    const Expr inner = nest.axes[position - 1];
    if (Wide{outer.tripCount()} * inner.tripCount() > kMostElements || !AxisUses(nest).stepAsOne(outer, inner))
      continue;
    Rewriter merge;
    merge.replace(outer, literal(ElementType::Int32, 0));
    merge.replace(inner, variable(outer.tripCount() * inner.tripCount()));
    nest = rewritten(nest, merge);
  }
  return nest;
}

}  // namespace onnx2rv::ir
