#include "backend/formats/float_math.h"

#include <cmath>
#include <numbers>

#include "backend/formats/polynomial.h"

namespace onnx2rv::backend {
namespace {

using namespace ir;
using enum ElementType;

Expr multiplyAdd(const Expr& a, const Expr& b, const Expr& c) { return apply(Op::MultiplyAdd, {a, b, c}); }

Expr polynomial(const std::vector<double>& coefficients, const Expr& x) {
  Expr sum = coefficients.back();
  for (auto next = coefficients.rbegin() + 1; next != coefficients.rend(); ++next) sum = multiplyAdd(sum, x, *next);
  return sum;
}

/// e^x = 2^exponent * (1 + excess)
struct Exponential {
  Expr exponent;
  Expr excess;
};

/// `x` is at most 128 in magnitude.
Exponential splitExponential(const Expr& x) {
  // At this size a float's last bit is worth one, so the sum is rounded and its low bits are the integer.
  constexpr double kRounder = 0x1.8p23;
  constexpr int kRounderBits = 0x4b400000;
  // The first part has few enough bits that its product with the exponent is exact.
  constexpr double kLn2Head = 0x1.63p-1;
  const Expr shifted = multiplyAdd(x, std::numbers::log2e, kRounder);
  const Expr whole = shifted - kRounder;
  const Expr rest = multiplyAdd(whole, kLn2Head - std::numbers::ln2, multiplyAdd(whole, -kLn2Head, x));
  const auto tail = [](double r) { return std::abs(r) < 1e-6 ? 0.5 : (std::expm1(r) - r) / (r * r); };
  const Expr excess = multiplyAdd(rest * rest, polynomial(fitPolynomial(tail, -0.35, 0.35, 4), rest), rest);
  return {bitCast(shifted, Int32) - kRounderBits, excess};
}

Expr powerOfTwo(const Expr& exponent) { return bitCast((exponent + 127) << 23, Float32); }

Expr exponential(const Expr& x) {
  const auto [exponent, excess] = splitExponential(clamp(x, -104, 89));
  // The power is applied in two steps, which reach infinity and the subnormals.
  const Expr half = exponent >> 1;
  const Expr scale = powerOfTwo(half);
  return multiplyAdd(excess, scale, scale) * powerOfTwo(exponent - half);
}

/// e^x - 1, accurate near zero too. `x` is at most 80 in magnitude.
Expr exponentialLessOne(const Expr& x) {
  const auto [exponent, excess] = splitExponential(x);
  const Expr scale = powerOfTwo(exponent);
  return multiplyAdd(excess, scale, scale - 1);
}

Expr hyperbolicTangent(const Expr& x) {
  const Expr grown = exponentialLessOne(clamp(x + x, -20, 20));
  return grown / (grown + 2);
}

/// erfc(a) = e^(a q(a)), where q is smooth.
Expr errorFunction(const Expr& x) {
  const auto q = [](double a) { return std::log(std::erfc(a)) / a; };
  const Expr size = min(abs(x), 4);
  const Expr negated = exponentialLessOne(size * polynomial(fitPolynomial(q, 0, 4, 11), size));
  return select(x < 0, negated, abs(negated));
}

}  // namespace

Expr expandFloatFunction(const Expr& node) {
  // The other functions of a double are libm's, which has no sigmoid.
  if (node.type() == Float64 && node.op() == Op::Sigmoid) return 1 / (1 + exp(-node.operand(0)));
  if (node.type() != Float32 || node.operands().empty()) return node;
  const Expr& x = node.operand(0);
  switch (node.op()) {
    case Op::Exp: return exponential(x);
    case Op::Sigmoid: return 1 / (1 + exponential(-x));
    case Op::Tanh: return hyperbolicTangent(x);
    case Op::Erf: return errorFunction(x);
    default: return node;
  }
}

}  // namespace onnx2rv::backend
