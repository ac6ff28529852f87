#include "backend/formats/scaled.h"

#include <algorithm>
#include <cmath>

namespace onnx2rv::backend {
namespace {

using namespace ir;
using enum ElementType;

bool isZero(const Scaled& x) { return x.mantissa.isLiteral(0); }

/// Returns the magnitude of a clamp's bound in units of 2^exponent, or the largest mantissa if it is beyond those.
Expr boundInUnits(double bound, const Expr& exponent) {
  const Scaled size = scaledOf(std::abs(bound));
  if (isZero(size)) return size.mantissa;
  return select(exponent < size.exponent, (1 << kMantissaBits) - 1, alignedTo(size, exponent));
}

}  // namespace

Scaled scaledOf(double value) {
  if (value == 0) return {literal(Int32, 0), literal(Int32, kZeroExponent), 0, true};
  const int exponent = std::ilogb(value) + 1 - kMantissaBits;
  return {literal(Int32, std::ldexp(value, -exponent)), literal(Int32, exponent), 0, value > 0};
}

Scaled scaledOf(const FloatFields& x) { return {withSign(x.significand() >> 1, x.sign()), x.exponentOrNan() + 1}; }

Scaled narrowed(const Expr& integer, const Expr& exponent) {
  const Expr room = apply(Op::LeadingZeros, {(integer ^ (integer >> 63)) | 1}) - 1;
  return {cast((integer << room) >> 33, Int32), exponent + 33 - room};
}

Expr alignedTo(const Scaled& x, const Expr& exponent) {
  if (isZero(x) || exponent == x.exponent) return x.mantissa;
  return x.mantissa >> min(exponent - x.exponent, 31);
}

Expr shiftedTo(const Scaled& x, const Expr& exponent) {
  if (isZero(x)) return x.mantissa;
  const Expr amount = x.exponent - exponent;
  return (x.mantissa << clamp(amount, 0, 31)) >> clamp(-amount, 0, 31);
}

Expr reduceOver(Op reduction, Expr body, std::span<const Expr> variables) {
  for (auto variable = variables.rbegin(); variable != variables.rend(); ++variable) {
    if (!variable->isLiteral()) body = apply(reduction, {body, *variable});
  }
  return body;
}

Expr ceilingOf(const Scaled& x, std::span<const Expr> variables) {
  // A negative number's complement is one short of its magnitude, and has as many bits as it needs.
  const Expr size = x.isNonNegative ? x.mantissa : x.mantissa ^ (x.mantissa >> 31);
  const Expr largest = reduceOver(Op::Maximum, size, variables);
  Expr ceiling = x.exponent + 32 - apply(Op::LeadingZeros, {largest | 1});
  if (x.isNonNegative) ceiling = select(equal(largest, 0), kZeroExponent, ceiling);
  return select(isNanExponent(x.exponent), kNanExponent, ceiling);
}

Expr ceilingOf(const FloatFields& x, std::span<const Expr> variables) {
  const Expr largest = reduceOver(Op::Maximum, cast(x.bits(), UInt32) << 1, variables);
  const Expr biased = cast(largest >> 24, Int32);
  return select(equal(biased, 255), kNanExponent, biased - 126);
}

Scaled operator-(const Scaled& x) { return {-x.mantissa, x.exponent, x.slack, false, x.isClamped}; }

Scaled operator+(const Scaled& a, const Scaled& b) {
  const Expr exponent = max(a.exponent, b.exponent) + 1;
  return {alignedTo(a, exponent) + alignedTo(b, exponent), exponent, std::max(a.slack, b.slack) + 1,
          a.isNonNegative && b.isNonNegative};
}

/// Both sides are rounded in the same direction, so that equal numbers leave exactly zero.
Scaled operator-(const Scaled& a, const Scaled& b) {
  const Expr exponent = max(a.exponent, b.exponent) + 1;
  return {alignedTo(a, exponent) - alignedTo(b, exponent), exponent, std::max(a.slack, b.slack) + 1};
}

Scaled times(const Scaled& x, const Scaled& factor) {
  const bool isNonNegative = x.isNonNegative && factor.isNonNegative;
  constexpr int kPowerOfTwo = 1 << (kMantissaBits - 1);
  if (factor.mantissa.isLiteral(kPowerOfTwo))
    return {x.mantissa, x.exponent + factor.exponent + (kMantissaBits - 1), x.slack, isNonNegative, x.isClamped};
  return {upperWordOfProduct(x.mantissa, factor.mantissa << 1), x.exponent + factor.exponent + 31, x.slack + 2,
          isNonNegative, x.isClamped && factor.mantissa.isLiteral()};
}

Scaled relu(const Scaled& x) { return {max(x.mantissa, 0), x.exponent, x.slack, true, x.isClamped}; }

Scaled clamped(const Scaled& x, double low, double high) {
  const Expr exponent = min(x.exponent, scaledOf(std::max(-low, high)).exponent);
  const Expr gained = min(x.exponent - exponent, 31);
  const Expr below = boundInUnits(low, exponent);
  const Expr above = boundInUnits(high, exponent);
  // The tests come before the shift, which only the numbers between the bounds survive.
  Expr mantissa = select(x.mantissa > (above >> gained), above, x.mantissa << gained);
  if (!x.isNonNegative) mantissa = select(x.mantissa < -(below >> gained), -below, mantissa);
  return {mantissa, select(isNanExponent(x.exponent), kNanExponent, exponent), x.slack, x.isNonNegative || low == 0,
          true};
}

Scaled selected(const Expr& condition, const Scaled& then, const Scaled& otherwise) {
  Expr exponent = max(then.exponent, otherwise.exponent);
  if (isZero(then)) exponent = otherwise.exponent;
  if (isZero(otherwise)) exponent = then.exponent;
  return {select(condition, alignedTo(then, exponent), alignedTo(otherwise, exponent)), exponent,
          std::max(then.slack, otherwise.slack), then.isNonNegative && otherwise.isNonNegative};
}

}  // namespace onnx2rv::backend
