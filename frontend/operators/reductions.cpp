// Reductions over whole axes, and running sums and products.
#include <cmath>

#include "frontend/compose/rows.h"
#include "frontend/operators/families.h"
#include "support/algorithms.h"

namespace onnx2rv::frontend {
namespace {

/// The reduced element at some indices, whose entries for `axes` mean nothing.
using Reducer = std::function<Expr(const Value& x, const Axes& axes, const Indices& at)>;

Value reduced(Node& node, const Axes& axes, const Reducer& reducer) {
  const Value x = node.input(0);
  Shape kept = x.shape();
  Shape dropped;
  for (int64_t axis = 0; axis < x.rank(); ++axis) {
    contains(axes, axis) ? void(kept[axis] = 1) : dropped.push_back(kept[axis]);
  }
  const Value result = node.builder().map(kept, [&](const Indices& at) { return reducer(x, axes, at); });
  return node.flag("keepdims", true) ? result : result.reshaped(dropped);
}

/// `axesMoved` is the opset at which the axes became an input.
std::function<Results(Node&)> reduction(Reducer reducer, int64_t axesMoved = 18) {
  return [reducer = std::move(reducer), axesMoved](Node& node) {
    const int64_t rank = node.input(0).rank();
    Axes axes = normalizedAxes(node.movedList("axes", 1, axesMoved).value_or(Axes()), rank);
    const bool emptyMeansNone = node.opset() >= axesMoved && node.flag("noop_with_empty_axes");
    if (axes.empty() && !emptyMeansNone) axes = axisRange(0, rank);
    std::ranges::sort(axes);
    return reduced(node, axes, reducer);
  };
}

Reducer combining(Op op) {
  return [op](const Value& x, const Axes& axes, const Indices& at) { return reduceAlong(op, x.shape(), axes, at, x); };
}

Expr sumOfTerms(const Value& x, const Axes& axes, const Indices& at, const std::function<Expr(const Expr&)>& term) {
  return reduceAlong(Op::Sum, x.shape(), axes, at, [&](const Indices& along) { return term(x(along)); });
}

/// ONNX allows integers under a root or a logarithm, and truncates the result.
Expr asReal(const Expr& x) { return isFloat(x.type()) ? x : cast(x, ElementType::Float64); }

Expr reduceL1(const Value& x, const Axes& axes, const Indices& at) {
  return sumOfTerms(x, axes, at, [](const Expr& term) { return abs(term); });
}

Expr reduceL2(const Value& x, const Axes& axes, const Indices& at) {
  return cast(sqrt(sumOfTerms(x, axes, at, [](const Expr& term) { return asReal(term) * asReal(term); })), x.type());
}

Expr reduceLogSum(const Value& x, const Axes& axes, const Indices& at) {
  return cast(log(sumOfTerms(x, axes, at, asReal)), x.type());
}

Expr reduceLogSumExp(const Value& x, const Axes& axes, const Indices& at) {
  const Expr peak = asReal(reduceAlong(Op::Maximum, x.shape(), axes, at, x));
  // An infinite peak, taken from itself, would make a NaN of an infinite result.
  const Expr shift = select(abs(peak) < INFINITY, peak, 0);
  const Expr total = sumOfTerms(x, axes, at, [&](const Expr& term) { return exp(asReal(term) - shift); });
  return cast(shift + log(total), x.type());
}

Expr reduceMean(const Value& x, const Axes& axes, const Indices& at) { return meanAlong(x.shape(), axes, at, x); }

Expr reduceSumSquare(const Value& x, const Axes& axes, const Indices& at) {
  return sumOfTerms(x, axes, at, [](const Expr& term) { return term * term; });
}

std::function<Results(Node&)> argExtreme(Op extreme) {
  return [extreme](Node& node) {
    const int64_t axis = normalizedAxis(node.integer("axis", 0), node.input(0).rank());
    require(node.input(0).bounds()[axis] > 0, "axis {} is empty, so it has no element to point at", axis);
    const Tie tie = node.opset() >= 12 && node.flag("select_last_index") ? Tie::Last : Tie::First;
    return reduced(node, {axis}, [&](const Value& x, const Axes& axes, const Indices& at) {
      return cast(positionOfExtreme(extreme, tie, x, axes, at), ElementType::Int64);
    });
  };
}

/// The way that a running sum or product takes along an axis.
struct RunningOrder {
  int64_t axis;
  Extent extent;
  bool reverse;

  /// Turns a step into its index, and an index into its step.
  Expr mirrored(const Expr& index) const { return reverse ? max(lengthOf(extent) - 1 - index, 0) : index; }
  /// The first step stands in for the one before it.
  Indices atStep(const Indices& at, const Expr& step) const { return with(at, axis, mirrored(max(step, 0))); }
};

/// Every element moves one step on, and `first` takes the place that this leaves.
Value delayedByOneStep(Builder& builder, const Value& x, const RunningOrder& order, const Expr& first) {
  return builder.map(x.shape(), [&](const Indices& at) {
    const Expr step = order.mirrored(at[order.axis]);
    return select(equal(step, 0), first, x(order.atStep(at, step - 1)));
  });
}

std::function<Results(Node&)> cumulative(Op op) {
  return [op](Node& node) {
    Value x = node.input(0);
    const int64_t axis = normalizedAxis(node.constantInteger(1), x.rank());
    const RunningOrder order{axis, x.shape()[axis], node.flag("reverse")};
    if (node.flag("exclusive")) {
      x = delayedByOneStep(node.builder(), x, order, literal(x.type(), identityOf(op, x.type())));
    }
    // The first step changes nothing. Where it can be left out, the others need no test.
    const int64_t skipped = order.extent.isFixed() && order.extent.bound() > 1 ? 1 : 0;
    const Shape steps = skipped == 0 ? x.shape() : with(x.shape(), axis, order.extent.bound() - skipped);
    return node.builder().update(x, steps, [&](const Indices& iteration, const Value& current) {
      const Expr step = iteration[axis] + skipped;
      const Indices here = order.atStep(iteration, step);
      const Expr total = apply(combinerOf(op), {current(order.atStep(iteration, step - 1)), current(here)});
      return Assignment{here, select(equal(step, 0), current(here), total)};
    });
  };
}

}  // namespace

Operators reductionOperators() {
  return {
      {"ArgMax", argExtreme(Op::Maximum)},
      {"ArgMin", argExtreme(Op::Minimum)},
      {"CumProd", cumulative(Op::Product)},
      {"CumSum", cumulative(Op::Sum)},
      {"ReduceL1", reduction(reduceL1)},
      {"ReduceL2", reduction(reduceL2)},
      {"ReduceLogSum", reduction(reduceLogSum)},
      {"ReduceLogSumExp", reduction(reduceLogSumExp)},
      {"ReduceMax", reduction(combining(Op::Maximum))},
      {"ReduceMean", reduction(reduceMean)},
      {"ReduceMin", reduction(combining(Op::Minimum))},
      {"ReduceProd", reduction(combining(Op::Product))},
      {"ReduceSum", reduction(combining(Op::Sum), 13)},
      {"ReduceSumSquare", reduction(reduceSumSquare)},
  };
}

}  // namespace onnx2rv::frontend
