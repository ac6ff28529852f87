// Fixed-point numbers inside an expression.
//
// Tensors are Q16.16, but a value on its way from a load to a store has a scale and a width of its own. Both are
// chosen as the expression is built, from the range that the IR proves for the integer. Nothing wraps: where the range
// allows an overflow, the operation saturates and reports it. docs/guides/precision.md gives the resulting error
// bounds.
#pragma once

#include <cmath>
#include <utility>

#include "backend/formats/cubic_tables.h"
#include "ir/expr.h"

namespace onnx2rv::backend::q16 {

/// The fraction bits of a tensor in the arena.
constexpr int kTensorFraction = 16;
/// A 64-bit intermediate has at most this many fraction bits.
constexpr int kWideFraction = 32;
/// Stands in for infinity and for anything beyond twice itself, and leaves room to add a few of them.
constexpr double kHuge = 0x1p29;
/// A constant of this size or more, such as -1e9, may be a mask.
constexpr double kLeastMask = 0x1p28;
/// The size of masks that are not all alike. It equals no size, itself included.
constexpr double kMixedMasks = NAN;

inline double clippedToHuge(double value) { return std::abs(value) > 2 * kHuge ? std::copysign(kHuge, value) : value; }

/// The number bits * 2^-fraction.
struct Fixed {
  /// An int32 or an int64.
  ir::Expr bits;
  int fraction;
  /// The magnitude of the mask that may be part of it, or zero for none.
  double mask = 0;

  bool isMasked() const { return mask != 0; }
  /// Whether, where it is huge, only its sign and its hugeness are right.
  bool isClipped() const { return !(mask <= 2 * kHuge); }
};

/// Returns the value with 31 significant bits, or fewer if they are enough.
Fixed fromReal(double value);
Fixed fromInteger(const ir::Expr& integer);

/// The int32 that a tensor holds: rounded to nearest, and saturated.
ir::Expr toTensor(const Fixed& x);
/// Stores into a tensor that may hold a mask. A negative mask becomes the least int32 without a report, and comes back
/// as that mask.
ir::Expr toMaskedTensor(const Fixed& x);
Fixed fromMaskedTensor(const ir::Expr& bits, double mask);
/// Rounded to at most a tensor's precision, so that a comparison or a floor does not hang on bits that are noise.
Fixed settled(const Fixed& x);
/// The nearest number with this many fraction bits, in 32 bits if its range allows.
Fixed rescaled(const Fixed& x, int fraction);
/// Clamped without a report to low..high, which must fit an int32 with this many fraction bits.
ir::Expr clampedBits(const Fixed& x, double low, double high, int fraction);
/// Returns both numbers in one type and at one scale.
std::pair<Fixed, Fixed> aligned(const Fixed& a, const Fixed& b);
/// Returns `Fixed::mask`, even for a literal, which otherwise gets its mask only when it is given another scale.
double maskOf(const Fixed& x);
/// The mask of a number that is one of the two.
double maskOfEither(const Fixed& a, const Fixed& b);
/// Whether both are far beyond any tensor's range, on the same side. They must be aligned.
ir::Expr areHugeAlike(const Fixed& a, const Fixed& b);
/// A masked value saturates here, with a report; any other passes. For operations that could shrink it again.
Fixed trusted(const Fixed& x);

Fixed operator-(const Fixed& x);
Fixed operator+(const Fixed& a, const Fixed& b);
Fixed operator*(const Fixed& a, const Fixed& b);
/// Zero over zero is zero; anything else over zero saturates.
Fixed operator/(const Fixed& a, const Fixed& b);

/// A non-negative int64 as top * 2^exponent, where `top` is a uint32 with its highest bit set, or zero.
struct Normalized {
  ir::Expr top;
  ir::Expr exponent;
};
Normalized normalized(const ir::Expr& magnitude);
/// mantissa * 2^exponent as a wide number, rounded down, for an int32 exponent known at run time.
Fixed scaledBy(const ir::Expr& mantissa, const ir::Expr& exponent);

inline Fixed reportingWhere(const ir::Expr& condition, const Fixed& x) {
  return {apply(ir::Op::Overflowed, {x.bits, condition}), x.fraction, x.mask};
}

}  // namespace onnx2rv::backend::q16
