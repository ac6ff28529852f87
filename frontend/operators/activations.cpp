// Activation functions.
#include "frontend/compose/formulas.h"
#include "frontend/compose/rows.h"
#include "frontend/operators/families.h"

namespace onnx2rv::frontend {
namespace {

Results leakyRelu(Node& node) {
  const double alpha = node.real("alpha", 0.01F);
  return elementwise(node.builder(), node.input(0), [&](const Expr& x) { return leaky(x, alpha); });
}

Results parametricRelu(Node& node) {
  const Value input = node.input(0);
  Value slope = node.input(1);
  // Before opset 7 a list of slopes had one for each channel.
  if (node.opset() < 7 && slope.rank() == 1 && input.rank() > 2 && slope.shape()[0] == input.shape()[1]) {
    slope = slope.reshaped(joined(slope.shape(), Shape(input.rank() - 2, 1)));
  }
  requireBroadcastsTo(slope, input.shape());
  return elementwise(node.builder(), {input, slope}, [](const std::vector<Expr>& x) { return leaky(x[0], x[1]); });
}

Results eluOperator(Node& node) {
  const double alpha = node.real("alpha", 1);
  return elementwise(node.builder(), node.input(0), [&](const Expr& x) { return exponentialLinear(x, alpha); });
}

Results celuOperator(Node& node) {
  const double alpha = node.real("alpha", 1);
  require(alpha != 0, "alpha is a divisor, and must not be 0");
  return elementwise(node.builder(), node.input(0), [&](const Expr& x) { return exponentialLinear(x, alpha, alpha); });
}

Results seluOperator(Node& node) {
  const double alpha = node.real("alpha", node.opset() < 6 ? 1.6732F : 1.67326324F);
  const double gamma = node.real("gamma", node.opset() < 6 ? 1.0507F : 1.05070099F);
  return elementwise(node.builder(), node.input(0), [&](const Expr& x) { return gamma * exponentialLinear(x, alpha); });
}

Results hardSigmoidOperator(Node& node) {
  const double alpha = node.real("alpha", 0.2F);
  const double beta = node.real("beta", 0.5);
  return elementwise(node.builder(), node.input(0), [&](const Expr& x) { return unitRamp(x, alpha, beta); });
}

/// x tanh(softplus(x)), with one exponential: the tanh is n / (n + 2), where n = e^x (e^x + 2).
Expr mishOf(const Expr& x) {
  // The ratio is 1 by the clamp, which keeps n in range for fixed point.
  const Expr grown = exp(min(x, 9));
  const Expr n = grown * (grown + 2);
  return x * (n / (n + 2));
}

Results shrinkOperator(Node& node) {
  const double bias = node.real("bias", 0);
  const double threshold = node.real("lambd", 0.5);
  return elementwise(node.builder(), node.input(0), [&](const Expr& element) {
    const Expr x = isFloat(element.type()) ? element : cast(element, ElementType::Float64);
    return cast(select(x < -threshold, x + bias, select(x > threshold, x - bias, 0)), element.type());
  });
}

Results swishOperator(Node& node) {
  const double alpha = node.real("alpha", 1);
  return elementwise(node.builder(), node.input(0), [&](const Expr& x) { return x * sigmoid(x * alpha); });
}

Results thresholdedRelu(Node& node) {
  const double alpha = node.real("alpha", 1);
  return elementwise(node.builder(), node.input(0), [&](const Expr& x) { return select(x > alpha, x, 0); });
}

Results geluOperator(Node& node) {
  const bool approximate = node.choice("approximate", {"none", "tanh"}) == "tanh";
  return elementwise(node.builder(), node.input(0), [&](const Expr& x) { return gelu(x, approximate); });
}

/// Until opset 13, Softmax and its kin worked on all the axes from `axis` on, as one.
Axes softmaxAxes(Node& node) {
  const int64_t rank = node.input(0).rank();
  const int64_t axis = normalizedAxis(node.integer("axis", node.opset() < 13 ? 1 : -1), rank);
  return axisRange(axis, node.opset() < 13 ? rank : axis + 1);
}

Results softmax(Node& node) {
  const Value x = node.input(0);
  const Axes axes = softmaxAxes(node);
  return node.builder().map(x.shape(), [&](const Indices& at) { return softmaxAlong(x.shape(), axes, at, x); });
}

Results logSoftmax(Node& node) {
  const Value x = node.input(0);
  const Axes axes = softmaxAxes(node);
  return node.builder().map(x.shape(), [&](const Indices& at) { return logSoftmaxAlong(x, axes, at); });
}

Results hardmax(Node& node) {
  const Value x = node.input(0);
  const Axes axes = softmaxAxes(node);
  return node.builder().map(x.shape(), [&](const Indices& at) {
    return cast(equal(positionAlong(x, axes, at), positionOfExtreme(Op::Maximum, Tie::First, x, axes, at)), x.type());
  });
}

}  // namespace

Operators activationOperators() {
  return {
      {"Celu", celuOperator},
      {"Elu", eluOperator},
      {"Gelu", geluOperator},
      {"HardSigmoid", hardSigmoidOperator},
      {"HardSwish", unary([](const Expr& x) { return x * unitRamp(x, 1.0 / 6, 0.5); })},
      {"Hardmax", hardmax},
      {"LeakyRelu", leakyRelu},
      {"LogSoftmax", logSoftmax},
      {"Mish", unary(mishOf)},
      {"PRelu", parametricRelu},
      {"Relu", unary([](const Expr& x) { return max(x, 0); })},
      {"Selu", seluOperator},
      {"Shrink", shrinkOperator},
      {"Sigmoid", unary(Op::Sigmoid)},
      {"Softmax", softmax},
      {"Softplus", unary(softplus)},
      {"Softsign", unary(softsign)},
      {"Swish", swishOperator},
      {"Tanh", unary(Op::Tanh)},
      {"ThresholdedRelu", thresholdedRelu},
  };
}

}  // namespace onnx2rv::frontend
