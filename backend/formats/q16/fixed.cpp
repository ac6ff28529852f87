#include "backend/formats/q16/fixed.h"

#include <algorithm>
#include <bit>
#include <cmath>

#include "support/error.h"

namespace onnx2rv::backend::q16 {
namespace {

using namespace ir;
using enum ElementType;

/// A value gives up fraction bits to stay in one register only while it keeps this many.
constexpr int kFineFraction = 24;
/// No ordinary number of this size or less can make up for a mask.
constexpr int kOrdinaryBits = 24;

Expr narrowedIfItFits(const Expr& bits) { return bits.range().fits(Int32) ? cast(bits, Int32) : bits; }

int bitLength(Wide magnitude) {
  int length = 0;
  while (magnitude >> length != 0) ++length;
  return length;
}

/// Returns (bits + addend) >> amount. If the bits have just been rounded themselves, one sum and one shift do for both.
Expr sumShiftedDown(const Expr& bits, int64_t addend, int amount) {
  const auto isByLiteral = [](const Expr& node, Op op) { return node.op() == op && node.operand(1).isLiteral(); };
  if (isByLiteral(bits, Op::ShiftRight) && isByLiteral(bits.operand(0), Op::Add)) {
    const Expr& unrounded = bits.operand(0).operand(0);
    const auto earlier = static_cast<int>(bits.operand(1).number().integer);
    const Wide both = bits.operand(0).operand(1).number().integer + (Wide{addend} << earlier);
    const Interval sums{unrounded.range().low, unrounded.range().high + both};
    if (both > 0 && earlier + amount < bitsOf(bits.type()) - 1 && sums.fits(bits.type()))
      return (unrounded + static_cast<int64_t>(both)) >> (earlier + amount);
  }
  return (bits + addend) >> amount;
}

/// Rounds to nearest, ties upwards.
Expr shiftedDown(const Expr& bits, int amount) {
  // The operation stays only if the bits have a saturation to report.
  if (amount > bitLength(bits.range().magnitude()) || amount > 63) return cast(bits & 0, Int32);
  const Expr operand = amount > 30 ? wide(bits) : bits;
  const int64_t half = int64_t{1} << (amount - 1);
  const bool hasRoom = operand.range().high + half <= Interval::of(operand.type()).high;
  return hasRoom ? sumShiftedDown(operand, half, amount) : (operand >> amount) + ((operand >> (amount - 1)) & 1);
}

/// Saturates.
Expr shiftedUp(const Expr& bits, int amount) {
  const int length = bitLength(std::max(bits.range().high, -1 - bits.range().low)) + amount;
  if (length <= 63) return (length <= 31 ? bits : wide(bits)) << amount;
  if (amount > 32) return shiftedUp(shiftedUp(bits, 32), amount - 32);
  const Expr high = saturate(wide(bits) >> (32 - amount), Int32);
  return (wide(high) << 32) | wide(cast(wide(bits) << amount, UInt32));
}

/// Keeps a result's scale and width in bounds.
Fixed compacted(Fixed x) {
  x.bits = narrowedIfItFits(x.bits);
  if (x.bits.type() == Int32) return x;
  const int fractionThatFits = x.fraction - (bitLength(x.bits.range().magnitude()) - 30);
  return rescaled(x, fractionThatFits >= kFineFraction ? fractionThatFits : std::min(x.fraction, kWideFraction));
}

/// Ready to be given another scale: a literal neither overflows nor vanishes.
Fixed inWideRange(const Fixed& x) {
  if (!x.bits.isLiteral()) return x;
  const double value = std::ldexp(realOf(x.bits.number(), x.bits.type()), -x.fraction);
  if (std::abs(value) >= kLeastMask)
    return {literal(Int32, clippedToHuge(value)), 0, x.isMasked() ? x.mask : std::abs(value)};
  // An epsilon must keep a divisor from zero.
  const double least = std::ldexp(1, -kWideFraction);
  return value != 0 && std::abs(value) < least ? fromReal(std::copysign(least, value)) : x;
}

Fixed wideTimesNarrow(const Fixed& a, const Fixed& b) {
  const Expr lowProduct = wide(cast(a.bits, UInt32)) * wide(b.bits);
  const Expr top = (a.bits >> 32) * wide(b.bits) + (lowProduct >> 32);
  // `top` lacks the product's last 32 bits. Take back as many of them as a wide number has room for.
  const int fraction = a.fraction + b.fraction - 32;
  const int wanted = std::min(kWideFraction - fraction, 32);
  if (wanted <= 0) return compacted({top, fraction});
  const Expr rest = wide(cast(lowProduct, UInt32)) >> (32 - wanted);
  return compacted({wide(shiftedUp(top, wanted)) | rest, fraction + wanted});
}

/// Exporters make a mask as 0 or 1 times a huge constant. Nothing, unless the product is of that kind.
std::optional<Fixed> maskTimes(const Fixed& constant, const Fixed& factor) {
  const double mask = maskOf(constant);
  if (!constant.bits.isLiteral() || mask == 0 || factor.isMasked()) return std::nullopt;
  if (mask <= 2 * kHuge) {
    // It fits, so the product is an ordinary one, and only marked.
    const Fixed product = Fixed{constant.bits, constant.fraction + 16} * factor;
    return Fixed{rescaled({product.bits, product.fraction - 16}, kTensorFraction).bits, kTensorFraction, mask};
  }
  // A finer factor is no mask, and an ordinary product may well fit.
  if (factor.fraction > kTensorFraction && !constant.isMasked()) return std::nullopt;
  const auto [bits, one] = aligned(factor, fromReal(1));
  const Expr isSwitch = equal(bits.bits, 0) | equal(bits.bits, one.bits) | equal(bits.bits, -one.bits);
  const Expr huge = literal(Int32, constant.bits.number().integer < 0 ? -kHuge : kHuge);
  return reportingWhere(!isSwitch, {cast(clamp(factor.bits, -1, 1), Int32) * huge, 0, mask});
}

bool isOrdinary(const Fixed& x) { return bitLength(x.bits.range().magnitude()) - x.fraction <= kOrdinaryBits; }

/// Returns the magnitude in 63 bits, which loses one unit of the most negative number.
Expr magnitudeOf(const Fixed& x) { return abs(max(wide(x.bits), -INT64_MAX)); }

}  // namespace

Fixed fromReal(double value) {
  if (std::isnan(value)) fail("Q16.16 cannot hold the NaN that this needs; use --precision fixed");
  if (std::isinf(value)) return {literal(Int32, std::copysign(kHuge, value)), 0, INFINITY};
  if (value == 0) return {literal(Int32, 0), 0};
  const int fraction = 30 - std::ilogb(value);
  const int64_t mantissa = std::llround(std::ldexp(value, fraction));
  const int zeros = std::countr_zero(static_cast<uint64_t>(mantissa));
  return {literal(Int32, mantissa >> zeros), fraction - zeros};
}

Fixed fromInteger(const Expr& integer) {
  if (integer.range().fits(Int64)) return {narrowedIfItFits(wide(integer)), 0};
  return reportingWhere(integer > INT64_MAX, {wide(min(integer, INT64_MAX)), 0});
}

Fixed rescaled(const Fixed& x, int fraction) {
  if (fraction == x.fraction) return {narrowedIfItFits(x.bits), fraction, x.mask};
  const Expr bits =
      fraction > x.fraction ? shiftedUp(x.bits, fraction - x.fraction) : shiftedDown(x.bits, x.fraction - fraction);
  return {narrowedIfItFits(bits), fraction, x.mask};
}

Expr toTensor(const Fixed& x) {
  const Expr bits = rescaled(inWideRange(x), kTensorFraction).bits;
  // The sum of two tensors is common enough to spare it the upper halves.
  const auto isWidened = [](const Expr& term) { return term.op() == Op::Cast && term.operand(0).type() == Int32; };
  if (bits.op() == Op::Add && bits.type() == Int64 && std::ranges::all_of(bits.operands(), isWidened)) {
    return apply(Op::SaturatingAdd, {bits.operand(0).operand(0), bits.operand(1).operand(0)});
  }
  return saturate(bits, Int32);
}

Expr toMaskedTensor(const Fixed& x) {
  const auto steps = [](double value) { return static_cast<int64_t>(std::ldexp(value, kTensorFraction)); };
  const Expr bits = wide(rescaled(inWideRange(x), kTensorFraction).bits);
  const double mask = maskOf(x);
  // A mask swallows what a tensor has added to it. Any other huge number saturates as usual.
  constexpr double kSwallowed = 0x1p16;
  const double centre = -clippedToHuge(mask);
  const Expr isMask = std::isnan(mask) ? bits < steps(-kLeastMask / 2)
                                       : (bits > steps(centre - kSwallowed)) & (bits < steps(centre + kSwallowed));
  return saturate(select(isMask, INT32_MIN, bits), Int32);
}

Fixed fromMaskedTensor(const Expr& bits, double mask) {
  const double size = std::isnan(mask) ? kHuge : clippedToHuge(mask);
  return {select(equal(bits, INT32_MIN), static_cast<int64_t>(std::ldexp(-size, kTensorFraction)), wide(bits)),
          kTensorFraction, mask};
}

Fixed settled(const Fixed& x) { return rescaled(inWideRange(x), std::clamp(x.fraction, 0, kTensorFraction)); }

Expr clampedBits(const Fixed& x, double low, double high, int fraction) {
  const Fixed coarse = rescaled(inWideRange(x), std::clamp(x.fraction, 0, fraction));
  const auto bound = [&](double value) { return literal(coarse.bits.type(), std::ldexp(value, coarse.fraction)); };
  return rescaled({clamp(coarse.bits, bound(low), bound(high)), coarse.fraction}, fraction).bits;
}

std::pair<Fixed, Fixed> aligned(const Fixed& a, const Fixed& b) {
  const int fraction = std::clamp(std::max(a.fraction, b.fraction), 0, kWideFraction);
  Fixed first = rescaled(inWideRange(a), fraction);
  Fixed second = rescaled(inWideRange(b), fraction);
  if (first.bits.type() != second.bits.type()) {
    first.bits = wide(first.bits);
    second.bits = wide(second.bits);
  }
  return {first, second};
}

double maskOf(const Fixed& x) { return inWideRange(x).mask; }

double maskOfEither(const Fixed& a, const Fixed& b) {
  const double first = maskOf(a);
  const double second = maskOf(b);
  if (first == second || (second == 0 && isOrdinary(b))) return first;
  return first == 0 && isOrdinary(a) ? second : kMixedMasks;
}

Expr areHugeAlike(const Fixed& a, const Fixed& b) {
  if (isOrdinary(a) || isOrdinary(b)) return literal(Bool, 0);
  const int64_t ordinary = int64_t{1} << (kOrdinaryBits + a.fraction);
  return (min(a.bits, b.bits) > ordinary) | (max(a.bits, b.bits) < -ordinary);
}

Fixed trusted(const Fixed& x) { return x.isMasked() ? Fixed{toTensor(x), kTensorFraction} : x; }

Fixed operator-(const Fixed& x) {
  const Expr bits = x.bits.range().low > INT32_MIN ? x.bits : max(wide(x.bits), -INT64_MAX);
  return {narrowedIfItFits(-bits), x.fraction, x.mask};
}

Fixed operator+(const Fixed& a, const Fixed& b) {
  const auto [first, second] = aligned(a, b);
  const Interval& x = first.bits.range();
  const Interval& y = second.bits.range();
  const ElementType type = Interval{x.low + y.low, x.high + y.high}.fits(Int32) ? Int32 : Int64;
  // An exact sum stays exact, however large its terms are.
  double mask = first.mask + second.mask;
  if (first.isMasked() && second.isMasked()) {
    mask = kMixedMasks;
  } else if (first.isClipped() || second.isClipped()) {
    mask = maskOfEither(first, second);
  }
  const Fixed sum =
      compacted({apply(Op::SaturatingAdd, {cast(first.bits, type), cast(second.bits, type)}), first.fraction, mask});
  // What is left when a stand-in cancels is right only if it has met its like.
  if (first.mask == second.mask || (!first.isClipped() && !second.isClipped())) return sum;
  const auto [term, negated] = aligned(first, -second);
  return reportingWhere(areHugeAlike(term, negated), sum);
}

Fixed operator*(const Fixed& a, const Fixed& b) {
  if (const std::optional<Fixed> mask = maskTimes(a, b)) return *mask;
  if (const std::optional<Fixed> mask = maskTimes(b, a)) return *mask;
  if (a.isMasked() || b.isMasked()) return trusted(a) * trusted(b);
  const bool fitsWide = a.bits.range().magnitude() * b.bits.range().magnitude() <= INT64_MAX;
  if (fitsWide) return compacted({wide(a.bits) * wide(b.bits), a.fraction + b.fraction});
  if (a.bits.type() == Int32) return wideTimesNarrow(b, a);
  if (b.bits.type() == Int32) return wideTimesNarrow(a, b);
  const Fixed upper{cast(b.bits >> 32, Int32), b.fraction - 32};
  const Fixed lower{cast(cast(b.bits, UInt32) >> 1, Int32), b.fraction - 1};
  return wideTimesNarrow(a, upper) + wideTimesNarrow(a, lower);
}

Normalized normalized(const Expr& magnitude) {
  const Expr zeros = apply(Op::LeadingZeros, {magnitude | 1});
  return {cast((cast(magnitude, UInt64) << zeros) >> 32, UInt32), 32 - zeros};
}

Fixed scaledBy(const Expr& mantissa, const Expr& exponent) {
  // The mantissa goes to the top of a wide number first, so that only a shift down is left for run time.
  const int room = 62 - bitLength(std::max(mantissa.range().high, -1 - mantissa.range().low));
  ensure(room >= 0, "a mantissa is out of range");
  const Expr down = room - kWideFraction - exponent;
  const Expr bits = (wide(mantissa) << room) >> clamp(down, 0, 63);
  return reportingWhere((down < 0) & notEqual(mantissa, 0), {bits, kWideFraction});
}

Fixed operator/(const Fixed& a, const Fixed& b) {
  if (a.isMasked() || b.isMasked()) return trusted(a) / trusted(b);
  const Expr size = magnitudeOf(a);
  const Expr zeros = apply(Op::LeadingZeros, {size | 1});
  const auto [top, exponent] = normalized(magnitudeOf(b));
  // With both normalised the quotient has 32 or 33 bits, at least one more than a tensor can keep. It is rounded down
  // whatever its sign, so that it cannot pass for a tie that rounds up: floor(-n / d) is -1 - (n - 1) / d.
  const Expr negative = ((a.bits < 0) ^ (b.bits < 0)) & notEqual(a.bits, 0);
  const Expr dividend = (cast(size, UInt64) << zeros) - cast(negative, UInt64);
  const Expr quotient = wide(dividend / cast(max(top, int64_t{1} << 31), UInt64));
  const Expr scale = select(equal(top, 0), 64, b.fraction - a.fraction - zeros - exponent);
  return scaledBy(select(negative, -1 - quotient, quotient), scale);
}

}  // namespace onnx2rv::backend::q16
