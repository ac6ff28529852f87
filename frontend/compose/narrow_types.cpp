#include "frontend/compose/narrow_types.h"

#include <cmath>

namespace onnx2rv::frontend {
namespace {

using Specials = NarrowFloat::Specials;

constexpr int kFloat32MantissaBits = 23;
constexpr int kFloat32Bias = 127;

Expr asFloat(const Expr& x) { return isFloat(x.type()) ? x : cast(x, ElementType::Float32); }

// These two divide by zero rather than name an infinity or a NaN, so that Q16.16 compiles them and reports them.
Expr infiniteUnless(const Expr& fits, const Expr& x) {
  return selectRarely(logicalNot(fits), x / cast(fits, x.type()), x);
}

Expr nanUnless(const Expr& fits, const Expr& x) {
  const Expr infinity = infiniteUnless(fits, literal(x.type(), 1));
  return x - (infinity - infinity);  // NOLINT(misc-redundant-expression): zero, or NaN
}

/// Rounds as though the exponent had no upper limit.
Expr roundedMantissa(const Expr& x, const NarrowFloat& format) {
  const Expr unit = max(apply(Op::Binade, {x}), format.smallestNormal());
  const double steps = std::ldexp(1, format.mantissaBits);
  const Expr rounded = roundEven(x / unit * steps) * (1 / steps) * unit;
  // An infinity, divided by its own binade, has become a NaN.
  return selectRarely(notEqual(rounded, rounded), x, rounded);
}

Expr confinedToRange(const Expr& x, const NarrowFloat& format, bool saturate) {
  // bfloat16 overflows just where the float32 that holds it does.
  if (format.bias == kFloat32Bias) return x;
  const Expr clamped = clamp(x, -format.largest(), format.largest());
  if (format.specials == Specials::None) return select(equal(x, x), clamped, -0.0);
  if (saturate) return clamped;
  const Expr fits = abs(x) <= format.largest();
  return format.specials == Specials::Ieee ? infiniteUnless(fits, x) : nanUnless(fits, x);
}

int64_t signBitOf(const NarrowFloat& format) { return int64_t{1} << (format.exponentBits + format.mantissaBits); }

/// Scaled to float32's bias, a number has the same fields in both formats, even if it is subnormal.
Expr encodedFloat(const Expr& x, const NarrowFloat& format) {
  const auto bitsFor = [&](double special) { return int64_t{format.encode(special)}; };
  const Expr rebiased = abs(x) * std::ldexp(1, format.bias - kFloat32Bias);
  const Expr fields = bitCast(rebiased, ElementType::Int32) >> (kFloat32MantissaBits - format.mantissaBits);
  const Expr size = select(abs(x) > format.largest(), bitsFor(INFINITY), fields);
  const Expr negative = format.specials == Specials::NanIsMinusZero ? x < 0 : bitCast(x, ElementType::Int32) < 0;
  return select(equal(x, x), select(negative, size | signBitOf(format), size), bitsFor(NAN));
}

Expr decodedFloat(const Expr& bits, const NarrowFloat& format) {
  const Expr fields = bits & (signBitOf(format) - 1);
  Expr size = bitCast(fields << (kFloat32MantissaBits - format.mantissaBits), ElementType::Float32) *
              std::ldexp(1, kFloat32Bias - format.bias);
  if (format.isExponentOnly()) size = max(size, format.smallestNormal());
  const int64_t largestFields = format.encode(format.largest());
  size = select(fields > largestFields, NAN, size);
  if (format.specials == Specials::Ieee) size = select(equal(fields, largestFields + 1), INFINITY, size);
  if (format.specials == Specials::NanIsMinusZero) size = select(equal(bits, signBitOf(format)), NAN, size);
  return select(equal(bits, fields), size, -size);
}

}  // namespace

Expr roundedToType(const Expr& x, DataType type, bool saturate) {
  const DataTypeFacts& facts = factsOf(type);
  ensure(facts.narrowFloat.has_value(), "the type is not a narrow float");
  const NarrowFloat& format = *facts.narrowFloat;
  if (format.isExponentOnly()) return roundedToPowerOfTwo(x, RoundMode::Up, saturate);
  const Expr rounded = roundedMantissa(asFloat(x), format);
  return cast(confinedToRange(rounded, format, saturate && facts.bits == 8), ElementType::Float32);
}

Expr roundedToPowerOfTwo(const Expr& x, RoundMode mode, bool saturate) {
  const NarrowFloat& format = *factsOf(DataType::Float8E8M0).narrowFloat;
  const Expr size = abs(asFloat(x));
  Expr power = max(apply(Op::Binade, {size}), format.smallestNormal());
  if (mode != RoundMode::Down) {
    power = select(mode == RoundMode::Up ? size > power : size >= power * 1.5, power * 2, power);
  }
  const Expr result = saturate ? select(equal(size, size), min(power, format.largest()), size)
                               : nanUnless((size >= format.smallestNormal()) & (size <= format.largest()), power);
  return cast(result, ElementType::Float32);
}

Expr wrappedToType(const Expr& x, DataType type) {
  const auto lowest = static_cast<int64_t>(rangeOf(type).low);
  const int64_t mask = (int64_t{1} << factsOf(type).bits) - 1;
  return cast(((cast(x, ElementType::Int32) - lowest) & mask) + lowest, heldTypeOf(type));
}

Expr storedBitsOf(const Expr& x, DataType type) {
  // Arithmetic on a narrow float is done in float32, and may have left more bits than the type has.
  if (const auto& format = factsOf(type).narrowFloat) return encodedFloat(roundedToType(x, type, false), *format);
  if (isInteger(x.type())) return x;
  return bitCast(x, type == DataType::Float32 ? ElementType::Int32 : ElementType::Int64);
}

Expr fromStoredBits(const Expr& bits, DataType type) {
  const DataTypeFacts& facts = factsOf(type);
  if (facts.narrowFloat) {
    return decodedFloat(cast(bits, ElementType::Int32) & ((1 << facts.bits) - 1), *facts.narrowFloat);
  }
  if (isNarrow(type)) return wrappedToType(bits, type);
  const ElementType held = heldTypeOf(type);
  return isFloat(held) ? bitCast(bits, held) : cast(bits, held);
}

}  // namespace onnx2rv::frontend
