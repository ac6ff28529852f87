#include "backend/formats/fixed/functions.h"

#include <algorithm>
#include <cmath>
#include <numbers>

#include "backend/formats/polynomial.h"

namespace onnx2rv::backend::fixed {
namespace {

using namespace ir;
using enum ElementType;

constexpr int kTableFraction = 29;
constexpr int kDegree = 3;

Expr upperWordOfProduct(const Expr& a, const Expr& b) { return cast((wide(a) * wide(b)) >> 32, Int32); }

/// The fraction of `x`, as a uint32.
Expr fractionOf(const Fixed& x) { return cast(rescaled(x, 32).bits, UInt32); }

Tensor tableOf(const std::function<double(double)>& function, int segments) {
  std::vector<double> words;
  for (int segment = 0; segment < segments; ++segment) {
    const std::vector<double> cubic =
        fitPolynomial([&](double t) { return function((segment + t) / segments); }, 0, 1, kDegree);
    // Each step of Horner's rule takes the high word of a product with 31 fraction bits, which halves the scale.
    for (int power = 0; power <= kDegree; ++power)
      words.push_back(std::round(std::ldexp(cubic[power], kTableFraction + power)));
  }
  return Tensor::ofReals(Int32, {segments, kDegree + 1}, words);
}

}  // namespace

Fixed Functions::lookUp(const std::string& name, const std::function<double(double)>& function, int segmentBits,
                        const Expr& position) {
  Value& table = tables_[name];
  if (!table) table = Value(tableOf(function, 1 << segmentBits));
  const Expr segment = cast(position >> (32 - segmentBits), Int32);
  const Expr within = cast((position << segmentBits) >> 1, Int32);
  Expr sum = table({segment, kDegree});
  for (int power = kDegree - 1; power >= 0; --power) sum = upperWordOfProduct(sum, within) + table({segment, power});
  return {sum, kTableFraction};
}

Fixed Functions::levellingOff(const std::string& name, double (*function)(double), int limitBits, int segmentBits,
                              const Fixed& x) {
  const double limit = 1 << limitBits;
  const Expr argument = clampedBits(x, -limit, limit, 30 - limitBits);
  const Expr size = abs(argument);
  const Fixed inside = lookUp(
      name, [&](double t) { return function(t * limit); }, segmentBits, cast(size, UInt32) << 2);
  const Expr result = select(equal(size, 1 << 30), 1 << kTableFraction, inside.bits);
  return {select(argument < 0, -result, result), kTableFraction};
}

Fixed Functions::tanh(const Fixed& x) {
  return levellingOff(
      "tanh", [](double t) { return std::tanh(t); }, 3, 6, x);
}

Fixed Functions::erf(const Fixed& x) {
  return levellingOff(
      "erf", [](double t) { return std::erf(t); }, 2, 5, x);
}

Fixed Functions::exp(const Fixed& x) {
  // e^x = 2^whole * 2^fraction. Beyond the clamp the result is zero, or saturates.
  constexpr int kArgumentFraction = 26;
  const Expr octaves =
      wide(clampedBits(x, -24, 22, kArgumentFraction)) * int64_t{std::llround(std::ldexp(std::numbers::log2e, 30))};
  const Expr whole = cast(octaves >> (kArgumentFraction + 30), Int32);
  const Expr fraction = cast(octaves >> (kArgumentFraction + 30 - 32), UInt32);
  const Fixed mantissa = lookUp(
      "exp2", [](double t) { return std::exp2(t); }, 4, fraction);
  return scaledBy(max(mantissa.bits, 1), whole - kTableFraction);
}

Fixed Functions::log(const Fixed& x) {
  const Fixed argument = trusted(x);
  const auto [top, exponent] = normalized(max(wide(argument.bits), 0));
  const Fixed mantissa = lookUp(
      "log", [](double t) { return std::log1p(t); }, 5, top << 1);
  const Fixed octaves = fromInteger(exponent + (31 - argument.fraction));
  const auto [valid, huge] = aligned(mantissa + octaves * fromReal(std::numbers::ln2), fromReal(-kHuge));
  const Expr invalid = argument.bits <= 0;
  return reportingWhere(invalid, {select(invalid, huge.bits, valid.bits), valid.fraction});
}

Fixed Functions::sqrt(const Fixed& x) {
  const Fixed argument = trusted(x);
  // The argument is t * 2^power, with an even power and t in 1/4..1.
  const auto [top, exponent] = normalized(max(wide(argument.bits), 0));
  const Expr power = exponent + (32 - argument.fraction);
  const Expr odd = power & 1;
  const Fixed root = lookUp(
      "sqrt", [](double t) { return t < 0.25 ? 0 : std::sqrt(t); }, 6, top >> odd);
  return reportingWhere(argument.bits < 0, scaledBy(max(root.bits, 0), ((power + odd) >> 1) - kTableFraction));
}

Fixed Functions::sine(const Fixed& turns) {
  return lookUp(
      "sine", [](double t) { return std::sin(2 * std::numbers::pi * t); }, 6, fractionOf(trusted(turns)));
}

Fixed Functions::atan(const Fixed& x) {
  // Beyond 1, atan(x) = pi/2 - atan(1/x).
  const Fixed size = rescaled(x, std::clamp(x.fraction, 0, kWideFraction));
  const auto [magnitude, one] = aligned({abs(max(wide(size.bits), -INT64_MAX)), size.fraction}, fromReal(1));
  const Fixed ratio =
      Fixed{min(magnitude.bits, one.bits), one.fraction} / Fixed{max(magnitude.bits, one.bits), one.fraction};
  const Expr position = cast(min(ratio.bits, int64_t{UINT32_MAX}), UInt32);
  const Expr angle = lookUp(
                         "atan", [](double t) { return std::atan(t); }, 4, position)
                         .bits;
  const int64_t rightAngle = std::llround(std::ldexp(std::numbers::pi / 2, kTableFraction));
  const Expr result = select(magnitude.bits > one.bits, rightAngle - angle, angle);
  return {select(x.bits < 0, -result, result), kTableFraction};
}

}  // namespace onnx2rv::backend::fixed
