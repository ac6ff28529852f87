// Numbers of block floating point inside an expression: an int32 mantissa, times a power of two that the run finds.
//
// The exponent is the same for all the elements of a block, so its arithmetic is hoisted out of their loop. What is
// left for each element is a shift and an addition, or a multiplication.
#pragma once

#include "backend/formats/cubic_tables.h"
#include "backend/formats/float_fields.h"

namespace onnx2rv::backend {

/// No mantissa's magnitude is above 2^kMantissaBits, so two of them add without an overflow.
constexpr int kMantissaBits = 30;

struct Scaled {
  ir::Expr mantissa;
  /// An exponent for which `isNanExponent` holds makes the whole block NaN.
  ir::Expr exponent;
  /// Each operation reckons with the largest result that it could have. This counts the bits that such caution has
  /// cost.
  int slack = 0;
  bool isNonNegative = false;
  /// Whether it is the result of a clamp. Its exponent then follows the bounds, and not some outlier.
  bool isClamped = false;
};

/// These two hold all 24 bits of a float32. The first takes only finite numbers.
Scaled scaledOf(double value);
Scaled scaledOf(const FloatFields& x);
/// Keeps the highest bits of an int64 that is above the least one.
Scaled narrowed(const ir::Expr& integer, const ir::Expr& exponent);
inline ir::Expr toFloat(const Scaled& x) { return ldexp(x.mantissa, x.exponent); }

/// Returns the mantissa for another exponent, at which it must fit. The first serves where that is no lower.
ir::Expr alignedTo(const Scaled& x, const ir::Expr& exponent);
ir::Expr shiftedTo(const Scaled& x, const ir::Expr& exponent);

/// Returns an exponent whose power of two no element's magnitude exceeds. `variables` run over the block's elements.
ir::Expr ceilingOf(const Scaled& x, std::span<const ir::Expr> variables);
ir::Expr ceilingOf(const FloatFields& x, std::span<const ir::Expr> variables);
/// Combines `body` over all the variables. Any of them may be the literal that stands for an axis of one element.
ir::Expr reduceOver(ir::Op reduction, ir::Expr body, std::span<const ir::Expr> variables);

Scaled operator-(const Scaled& x);
Scaled operator+(const Scaled& a, const Scaled& b);
Scaled operator-(const Scaled& a, const Scaled& b);
/// The factor must be the same for the whole block, or clamped. A product of two loose blocks would keep too few bits.
Scaled times(const Scaled& x, const Scaled& factor);
Scaled relu(const Scaled& x);
/// The bounds are finite, and lie on either side of zero.
Scaled clamped(const Scaled& x, double low, double high);
Scaled selected(const ir::Expr& condition, const Scaled& then, const Scaled& otherwise);

}  // namespace onnx2rv::backend
