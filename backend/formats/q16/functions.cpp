#include "backend/formats/q16/functions.h"

#include <algorithm>
#include <cmath>
#include <numbers>

namespace onnx2rv::backend::q16 {
namespace {

using namespace ir;
using enum ElementType;

/// The fraction of `x`, as a uint32.
Expr fractionOf(const Fixed& x) { return cast(rescaled(x, 32).bits, UInt32); }

}  // namespace

Fixed Functions::lookUp(const std::string& name, const std::function<double(double)>& function, int segmentBits,
                        const Expr& position) {
  return {tables_.lookUp(name, function, segmentBits, position), kTableFraction};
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
  return scaledBy(max(tables_.exp2(fraction), 1), whole - kTableFraction);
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
  const Expr root = tables_.sqrt(top >> odd);
  return reportingWhere(argument.bits < 0, scaledBy(max(root, 0), ((power + odd) >> 1) - kTableFraction));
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

}  // namespace onnx2rv::backend::q16
