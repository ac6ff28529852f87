#include "backend/formats/integer_math.h"

#include <algorithm>
#include <cmath>
#include <numbers>

#include "backend/formats/derived_functions.h"

namespace onnx2rv::backend {
namespace {

using namespace ir;
using enum ElementType;

constexpr int kNanBits = 0x7fc00000;

/// Returns the float, or a NaN where the condition holds.
Expr nanWhere(const Expr& condition, const Scaled& x) {
  return ldexp(x.mantissa, select(condition, kNanExponent, x.exponent));
}

Scaled timesTableValue(const Scaled& x, const Expr& value) {
  return {upperWordOfProduct(x.mantissa, value << 1), x.exponent + (31 - kTableFraction)};
}

/// The magnitude is top * 2^(exponent - 31), where `top` is a uint32 with its highest bit set. It may be subnormal.
struct Normalized {
  Expr top;
  Expr exponent;
};

Normalized normalized(const FloatFields& x) {
  const Expr biased = max(x.biasedExponent(), 1);
  const Expr significand = cast(x.magnitudeBits() - ((biased - 1) << 23), UInt32);
  const Expr zeros = apply(Op::LeadingZeros, {significand | 1});
  return {significand << zeros, biased - 119 - zeros};
}

/// The argument of an exponential, as whole + fraction / 2^32 in base 2. Complementing both parts negates it.
struct Octaves {
  Expr whole;
  Expr fraction;
};

/// Returns |x| / ln 2. From 127 on, every exponential is zero or infinite.
Octaves octavesOf(const FloatFields& x) {
  const FloatFields size(fromBits(min(x.magnitudeBits(), bitsOfFloat(127))));
  const Expr log2e = literal(Int32, std::round(std::ldexp(std::numbers::log2e, 30)));
  const Expr product = cast(upperWordOfProduct(size.normalSignificand(), log2e), UInt32);
  const Expr point = min(-2 - size.exponent(), 63);
  return {cast(product >> min(point, 31), Int32), select(point < 32, product << (32 - point), product >> (point - 32))};
}

}  // namespace

Expr IntegerMath::exp(const Expr& x) {
  const FloatFields fields(x);
  const auto [whole, fraction] = octavesOf(fields);
  const Expr mantissa = tables_.exp2(fraction ^ cast(fields.sign(), UInt32));
  return nanWhere(fields.isNan(), {mantissa, (whole ^ fields.sign()) - kTableFraction});
}

std::pair<Expr, Scaled> IntegerMath::ofDecay(const std::string& name, const Function& function, const FloatFields& x) {
  const auto [halvings, fraction] = octavesOf(x);
  // The table may overshoot its last value, which is 2.
  const Expr power = min(tables_.exp2(fraction ^ int64_t{UINT32_MAX}), (2 << kTableFraction) - 1);
  const Expr value = tables_.lookUp(name, function, 5, (cast(power, UInt32) << 2) >> min(halvings, 31));
  return {value, timesTableValue({power << 1, -2 - kTableFraction - halvings}, value)};
}

/// With u = e^-|x| it is 1 / (1 + u), or u times that below zero.
Expr IntegerMath::sigmoid(const Expr& x) {
  const FloatFields fields(x);
  const auto reciprocal = [](double u) { return 1 / (1 + u); };
  const auto [upper, lower] = ofDecay("reciprocal", reciprocal, fields);
  const Expr isNegative = fields.bits() < 0;
  return nanWhere(fields.isNan(),
                  {select(isNegative, lower.mantissa, upper), select(isNegative, lower.exponent, -kTableFraction)});
}

Expr IntegerMath::softplus(const Expr& x) {
  const auto ratio = [](double u) { return std::log1p(u) / u; };
  return max(x, 0) + toFloat(ofDecay("log1p", ratio, FloatFields(x)).second);
}

Scaled IntegerMath::log2(const FloatFields& x) {
  // The number is (1 + excess) * 2^whole, with an excess from -1/4 to 1/2. So a number near 1 has no terms that cancel.
  const auto [top, exponent] = normalized(x);
  const Expr fraction = cast(top << 1, Int32);
  const Expr isHalved = cast(fraction < 0, Int32);
  const Expr excess = fraction >> isHalved;
  const auto ratio = [](double position) {
    const double d = std::max(position - 0.5, -0.25);
    return std::abs(d) < 1e-9 ? std::numbers::log2e : std::log1p(d) / d * std::numbers::log2e;
  };
  const Expr slope = tables_.lookUp("log2", ratio, 6, cast(excess ^ INT32_MIN, UInt32));
  constexpr int kFraction = 55;
  const Expr sum =
      (wide(exponent + isHalved) << kFraction) + ((wide(excess) * wide(slope)) >> (32 + kTableFraction - kFraction));
  return narrowed(sum, literal(Int32, -kFraction));
}

Expr IntegerMath::log(const Expr& x) {
  const FloatFields fields(x);
  const Expr ln2 = literal(Int32, std::round(std::ldexp(std::numbers::ln2, 31)));
  const Scaled octaves = log2(fields);
  const Expr finite = nanWhere(fields.bits() < 0, {upperWordOfProduct(octaves.mantissa, ln2), octaves.exponent + 1});
  return select(equal(fields.magnitudeBits(), 0), -INFINITY,
                select(fields.bits() >= FloatFields::kInfinityBits, x, finite));
}

Expr IntegerMath::pow(const Expr& x, const Expr& y) {
  const FloatFields power(y);
  const Scaled logarithm = log2(FloatFields(x));
  // The octaves have 32 fraction bits. With the least shift they are far out of range already.
  const Expr product = wide(logarithm.mantissa) * wide(withSign(power.significand(), power.sign()));
  const Expr octaves = product >> clamp(-32 - logarithm.exponent - power.exponent(), 17, 63);
  return powerOfAnyBase(x, y, ldexp(tables_.exp2(cast(octaves, UInt32)), cast(octaves >> 32, Int32) - kTableFraction));
}

Expr IntegerMath::sqrt(const Expr& x) {
  // The number is t * 2^power, with an even power and t from 1/4 to 1.
  const FloatFields fields(x);
  const auto [top, exponent] = normalized(fields);
  const Expr odd = (exponent + 1) & 1;
  const Expr root =
      nanWhere(fields.bits() < 0, {tables_.sqrt(top >> odd), ((exponent + 1 + odd) >> 1) - kTableFraction});
  return select(equal(fields.magnitudeBits(), 0) | (fields.bits() >= FloatFields::kInfinityBits), x, root);
}

Expr IntegerMath::sine(const Expr& x, bool isCosine) {
  const FloatFields fields(x);
  const Expr turns = turns_.of(x) + (isCosine ? int64_t{1} << 62 : 0);
  // The second and the third quarter of a turn mirror the first and the last.
  const Expr folded = select((turns ^ (turns << 1)) < 0, literal(Int64, INT64_MIN) - turns, turns);
  const Expr position = cast(min(abs(folded) >> 30, int64_t{UINT32_MAX}), UInt32);
  const auto ratio = [](double quarters) { return std::sin(quarters * std::numbers::pi / 2) / quarters; };
  const Scaled result =
      timesTableValue(narrowed(folded, literal(Int32, -62)), tables_.lookUp("sine", ratio, 5, position));
  const Expr isTiny = fields.magnitudeBits() < bitsOfFloat(0x1p-12);
  return select(isTiny, isCosine ? literal(Float32, 1) : x, nanWhere(fields.isNotFinite(), result));
}

Expr IntegerMath::oddFunction(const std::string& name, const Function& function, int limitBits, const FloatFields& x) {
  // The table holds the function over its argument, so that a tiny result keeps all its bits.
  const double limit = 1 << limitBits;
  const auto ratio = [&](double position) { return function(position * limit) / (position * limit); };
  const Expr position = (cast(x.normalSignificand(), UInt32) << 1) >> clamp(limitBits - 31 - x.exponent(), 0, 31);
  const Expr value = tables_.lookUp(name, ratio, 6, position);
  const Expr isSubnormal = equal(x.biasedExponent(), 0);
  const Scaled size{select(isSubnormal, x.magnitudeBits() << 8, x.normalSignificand()), x.exponent()};
  return bitCast(toFloat(timesTableValue(size, value)), Int32);
}

Expr IntegerMath::levellingOff(const std::string& name, const Function& function, int limitBits, const Expr& x) {
  const FloatFields fields(x);
  const Expr inside = min(oddFunction(name, function, limitBits, fields), bitsOfFloat(1));
  const Expr size = select(fields.magnitudeBits() < bitsOfFloat(1 << limitBits), inside, bitsOfFloat(1));
  return withSignOf(x, fromBits(select(fields.isNan(), kNanBits, size)));
}

Expr IntegerMath::atan(const Expr& x) {
  // Beyond 1, atan(x) = pi/2 - atan(1/x).
  const Expr size = abs(x);
  const auto function = [](double t) { return std::atan(t); };
  const Expr angle = fromBits(oddFunction("atan", function, 1, FloatFields(select(size > 1, 1 / size, size))));
  return select(equal(x, x), withSignOf(x, select(size > 1, std::numbers::pi / 2 - angle, angle)), x);
}

Expr IntegerMath::expand(const Expr& node) {
  if (node.type() != Float32 || node.operands().empty() || node.operand(0).type() != Float32) return node;
  const Expr& x = node.operand(0);
  switch (node.op()) {
    case Op::Exp: return exp(x);
    case Op::Sigmoid: return sigmoid(x);
    case Op::Log: return log(x);
    case Op::Pow: return pow(x, node.operand(1));
    case Op::Sqrt: return sqrt(x);
    case Op::Softplus: return softplus(x);
    case Op::Tanh:
      return levellingOff(
          "tanh", [](double t) { return std::tanh(t); }, 3, x);
    case Op::Erf:
      return levellingOff(
          "erf", [](double t) { return std::erf(t); }, 2, x);
    case Op::Sin: return sine(x, false);
    case Op::Cos: return sine(x, true);
    case Op::Atan: return atan(x);
    default: return expandDerivedFunction(node, [this](const Expr& basic) { return expand(basic); });
  }
}

}  // namespace onnx2rv::backend
