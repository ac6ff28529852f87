#include "backend/scalar/conversions.h"

#include "backend/scalar/float_bits.h"

namespace onnx2rv::backend {
namespace {

using namespace ir;
using enum ElementType;

/// This is the biased exponent of 2^31.
constexpr int kExponentOfWord = 158;

/// Returns `inRange`, or the limit of its type that `x` passes. A NaN gives the upper one, as on RISC-V.
Expr withLimits(const Expr& x, const Expr& inRange) {
  const ElementType type = inRange.type();
  const auto [low, high] = Interval::of(bytesOf(type) < 4 ? Int32 : type);
  const Expr belowHigh = select(x <= static_cast<double>(low), literal(type, wrappedTo(type, low)), inRange);
  return select(x < static_cast<double>(high), belowHigh, literal(type, wrappedTo(type, high)));
}

Expr truncatedFloat32(const Expr& x, ElementType type, bool hasFpu) {
  const Expr exponent = biasedExponentOf(x);
  const Expr significand = significandOf(x);
  const auto withSignOfX = [&](const Expr& size) {
    const Expr sign = cast(bitCast(x, Int32) >> 31, size.type());
    return (size ^ sign) - sign;
  };
  Expr word =
      hasFpu ? cast(x, Int32) : withSignOfX(cast(significand >> 1, Int32) >> min(kExponentOfWord - 1 - exponent, 31));
  if (bytesOf(type) >= 4 && isUnsigned(type)) word = max(word, 0);

  const Expr longWord = cast((cast(significand, UInt64) << 32) >> (kExponentOfWord + 32 - exponent), Int64);
  const Expr large = Interval::of(type).fits(Int32) ? literal(type, 0) : cast(withSignOfX(longWord), type);
  return selectRarely(exponent >= kExponentOfWord, withLimits(x, large), cast(word, type));
}

Expr truncatedFloat64(const Expr& conversion, bool hasFpu) {
  const Expr& x = conversion.operand(0);
  // libgcc's conversions do not all saturate, and they heed the sign of a NaN.
  const Expr any = withLimits(x, conversion);
  if (!hasFpu) return any;
  const Expr fitsWord = (isUnsigned(conversion.type()) ? x >= 0 : x > -0x1p31) & (x < 0x1p31);
  return selectRarely(logicalNot(fitsWord), any, cast(cast(x, Int32), conversion.type()));
}

/// A magnitude that is too long for an int32 is shifted down, and its last bit notes whether any were lost. That rounds
/// as the whole would.
Expr roundedToFloat32(const Expr& integer) {
  const Expr isNegative = integer < 0;
  Expr size = cast(select(isNegative, -integer, integer), UInt64);
  Expr dropped = literal(Int32, 0);
  for (const int bits : {16, 8, 4, 2, 2, 1}) {
    const Expr isLong = notEqual(size >> (30 + bits), 0);
    const Expr lost = cast(notEqual(size & ((1 << bits) - 1), 0), UInt64);
    size = select(isLong, (size >> bits) | lost, size);
    dropped = dropped + cast(isLong, Int32) * bits;
  }
  const Expr bits = bitCast(cast(cast(size, Int32), Float32), Int32) + (dropped << 23);
  const Expr large = bitCast(bits | (cast(isNegative, Int32) << 31), Float32);
  const Expr word = cast(integer, Int32);
  const Expr isLong = isUnsigned(integer.type()) ? integer > INT32_MAX : notEqual(cast(word, Int64), integer);
  return selectRarely(isLong, large, cast(word, Float32));
}

/// Both words are exact as doubles, so their sum is rounded once.
Expr roundedToFloat64(const Expr& integer) {
  const Expr upper = cast(integer >> 32, isUnsigned(integer.type()) ? UInt32 : Int32);
  return apply(Op::MultiplyAdd, {cast(upper, Float64), 0x1p32, cast(cast(integer, UInt32), Float64)});
}

}  // namespace

Expr expandConversion(const Expr& conversion, const Isa& isa) {
  const Expr& x = conversion.operand(0);
  const bool toFloat = isFloat(conversion.type());
  const ElementType real = toFloat ? conversion.type() : x.type();
  const ElementType integer = toFloat ? x.type() : conversion.type();
  if (!isFloat(real) || !isInteger(integer) || integer == Bool) return conversion;
  const bool hasFpu = bytesOf(real) <= isa.floatBytes();
  if (hasFpu && bitsOf(integer) <= isa.xlen()) return conversion;
  if (!toFloat) return real == Float32 ? truncatedFloat32(x, integer, hasFpu) : truncatedFloat64(conversion, hasFpu);
  if (bitsOf(integer) < 64 || x.range().fits(Int32)) return conversion;
  if (real == Float32) return roundedToFloat32(x);
  return hasFpu ? roundedToFloat64(x) : conversion;
}

}  // namespace onnx2rv::backend
