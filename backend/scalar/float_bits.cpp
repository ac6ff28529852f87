#include "backend/scalar/float_bits.h"

#include <cmath>

namespace onnx2rv::backend {
namespace {

using namespace ir;
using enum ElementType;

constexpr int kInfinityBits = 0x7f800000;

Expr magnitudeBitsOf(const Expr& x) { return bitCast(x, Int32) & INT32_MAX; }
Expr isNumber(const Expr& x) { return magnitudeBitsOf(x) <= kInfinityBits; }

/// Returns an integer that is ordered as the float is, and is the same for both zeros.
Expr rankOf(const Expr& x) {
  const Expr sign = bitCast(x, Int32) >> 31;
  return (magnitudeBitsOf(x) ^ sign) - sign;
}

Expr comparedByBits(Op op, const Expr& a, const Expr& b) {
  if (op == Op::NotEqual) return logicalNot(comparedByBits(Op::Equal, a, b));
  // A NaN has a rank that no number has, so one test serves an equality.
  if (op == Op::Equal && a == b) return isNumber(a);
  if (op == Op::Equal) return equal(rankOf(a), rankOf(b)) & isNumber(b);
  return apply(op, {rankOf(a), rankOf(b)}) & isNumber(a) & isNumber(b);
}

/// Flipping the magnitude of a negative float orders the bits as the numbers are, and flipping it again undoes that.
Expr flipped(const Expr& bits) { return bits ^ cast(cast(bits >> 31, UInt32) >> 1, Int32); }

/// Both ends of an int32 are the flipped bits of a NaN, so a NaN can always be made to win.
Expr extremeByBits(const Expr& node) {
  const bool isLeast = node.op() == Op::Min || node.op() == Op::Minimum;
  const auto keyOf = [&](const Expr& x) {
    return select(isNumber(x), flipped(bitCast(x, Int32)), isLeast ? INT32_MIN : INT32_MAX);
  };
  const Expr& second = node.operand(1);
  Expr key = apply(node.op(), {keyOf(node.operand(0)), isReduction(node.op()) ? second : keyOf(second)});
  // A reduction over nothing gives an infinity.
  if (isReduction(node.op()) && !second.operands().empty())
    key = apply(combinerOf(node.op()), {key, keyOf(literal(Float32, identityOf(node.op(), Float32)))});
  return bitCast(flipped(key), Float32);
}

/// Floor and Round add what makes the fraction carry where it should, and then clear it.
Expr wholeByBits(Op op, const Expr& x) {
  constexpr int kHalfBits = 0x3f000000;
  constexpr int kOneBits = 0x3f800000;
  const Expr bits = bitCast(x, Int32);
  const Expr size = magnitudeBitsOf(x);
  const Expr fraction = literal(Int32, 0x7fffff) >> min(biasedExponentOf(x) - 127, 23);
  const Expr isOdd = notEqual(bits & (fraction + 1), 0);
  const Expr addend = (op == Op::Floor ? bits >> 31 : (fraction >> 1) + cast(isOdd, Int32)) & fraction;
  const Expr reachesOne = op == Op::Floor ? cast(bits, UInt32) > int64_t{1} << 31 : size > kHalfBits;
  const Expr belowOne = (bits ^ size) | (-cast(reachesOne, Int32) & kOneBits);
  return bitCast(select(size < kOneBits, belowOne, (bits + addend) & (fraction ^ -1)), Float32);
}

/// A product with a power of two only changes the exponent, as long as both numbers are normal.
Expr productByBits(const Expr& product) {
  const size_t side = product.operand(0).isLiteral() ? 0 : 1;
  const std::optional<int> octaves = exponentOfPowerOfTwo(product.operand(side));
  if (!octaves) return product;
  const Expr& x = product.operand(1 - side);
  const Expr aboveLeast = cast(biasedExponentOf(x) - (1 + std::max(-*octaves, 0)), UInt32);
  return selectRarely(aboveLeast >= 254 - std::abs(*octaves), product,
                      bitCast(bitCast(x, Int32) + *octaves * (1 << 23), Float32));
}

}  // namespace

std::optional<int> exponentOfPowerOfTwo(const Expr& x) {
  if (!x.isLiteral() || !(x.number().real >= 0x1p-126 && x.number().real <= 0x1p126)) return std::nullopt;
  const int exponent = std::ilogb(x.number().real);
  return x.isLiteral(std::ldexp(1, exponent)) ? std::optional(exponent) : std::nullopt;
}

Expr onFloatBits(const Expr& node) {
  if (node.operands().empty() || node.operand(0).type() != Float32) return node;
  const Expr& a = node.operand(0);
  const Expr& b = node.operands().back();
  if (isComparison(node.op())) return comparedByBits(node.op(), a, b);
  switch (node.op()) {
    case Op::Subtract: return a + bitCast(bitCast(b, Int32) ^ INT32_MIN, Float32);
    case Op::Multiply: return productByBits(node);
    case Op::Floor:
    case Op::Round: return wholeByBits(node.op(), a);
    case Op::Cast: return node.type() == Bool ? notEqual(magnitudeBitsOf(a), 0) : node;
    case Op::Min:
    case Op::Max:
    case Op::Minimum:
    case Op::Maximum: return extremeByBits(node);
    default: return node;
  }
}

Expr expandLdexp(const Expr& node) {
  if (node.op() != Op::Ldexp) return node;
  const Expr& mantissa = node.operand(0);
  const Expr& exponent = node.operand(1);
  const Expr magnitude = cast(abs(mantissa), UInt32);
  const Expr zeros = apply(Op::LeadingZeros, {magnitude | 1});
  const Expr top = magnitude << zeros;
  // The leading one is added to the exponent's field, which is therefore one too small.
  const Expr field = exponent + 157 - zeros;
  const Expr significand = (top >> 1) | (top & 1);
  const Expr dropped = 7 + clamp(-field, 0, 24);
  const Expr justUnderHalf = (literal(UInt32, 1) << (dropped - 1)) - 1;
  const Expr rounded = (significand + justUnderHalf + ((significand >> dropped) & 1)) >> dropped;
  const Expr size = cast(min((cast(clamp(field, 0, 255), UInt32) << 23) + rounded, kInfinityBits), Int32);
  const Expr bits = select(equal(mantissa, 0) | (field < -24), 0, size) | (mantissa & INT32_MIN);
  return bitCast(select(exponent < kLeastNanExponent, bits, 0x7fc00000), Float32);
}

}  // namespace onnx2rv::backend
