#include "frontend/compose/formulas.h"

#include <numbers>

namespace onnx2rv::frontend {
namespace {

/// Before opset 7 only the second input could broadcast, lined up at an axis of the first.
Value secondOperand(Node& node) {
  Value second = node.input(1);
  if (node.opset() >= 7 || !node.has("broadcast")) return second;
  const int64_t rank = node.input(0).rank();
  const int64_t axis = node.integer("axis", rank - second.rank());
  if (!node.flag("broadcast") || second.count() == 1) return second;
  const int64_t trailing = rank - normalizedAxis(axis, rank) - second.rank();
  require(trailing >= 0, "the second input does not fit the first at axis {}", axis);
  return second.reshaped(joined(second.shape(), Shape(trailing, 1)));
}

}  // namespace

Expr leaky(const Expr& x, const Expr& slope) { return select(x < 0, x * slope, x); }

Expr exponentialLinear(const Expr& x, double alpha, double width) {
  return select(x < 0, alpha * (exp(min(x, 0) / width) - 1), x);
}

Expr unitRamp(const Expr& x, double slope, double offset) { return clamp(x * slope + offset, 0, 1); }

Expr softplus(const Expr& x) { return apply(Op::Softplus, {x}); }

Expr softsign(const Expr& x) { return x / (1.0 + abs(x)); }

Expr gelu(const Expr& x, bool tanhApproximation) {
  if (!tanhApproximation) return x * (0.5 + 0.5 * erf(x * (1 / std::numbers::sqrt2)));
  // The tanh is 1 long before the clamp, which keeps the cube in range for fixed point.
  const Expr near = clamp(x, -16, 16);
  const double scale = std::sqrt(2 / std::numbers::pi);
  return x * (0.5 + 0.5 * tanh(near * (scale + scale * 0.044715 * (near * near))));
}

Expr softmaxAlong(const Shape& shape, const Axes& axes, const Indices& indices, const Formula& element) {
  const Expr peak = reduceAlong(Op::Maximum, shape, axes, indices, element);
  const auto weight = [&](const Indices& at) { return exp(element(at) - peak); };
  return weight(indices) * (1 / reduceAlong(Op::Sum, shape, axes, indices, weight));
}

std::function<Results(Node&)> unary(std::function<Expr(const Expr&)> formula) {
  return [formula = std::move(formula)](Node& node) { return elementwise(node.builder(), node.input(0), formula); };
}

std::function<Results(Node&)> unary(Op op) {
  return unary([op](const Expr& x) { return apply(op, {x}); });
}

std::function<Results(Node&)> binary(std::function<Expr(const Expr&, const Expr&)> formula) {
  return [formula = std::move(formula)](Node& node) {
    return elementwise(node.builder(), {node.input(0), secondOperand(node)},
                       [&](const std::vector<Expr>& x) { return formula(x[0], x[1]); });
  };
}

std::function<Results(Node&)> binary(Op op) {
  return binary([op](const Expr& a, const Expr& b) { return apply(op, {a, b}); });
}

}  // namespace onnx2rv::frontend
