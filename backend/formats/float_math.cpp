#include "backend/formats/float_math.h"

#include <array>
#include <cmath>
#include <numbers>

#include "backend/formats/derived_functions.h"
#include "backend/formats/polynomial.h"

namespace onnx2rv::backend {
namespace {

using namespace ir;
using enum ElementType;

/// At this size a float's last bit is worth one, so a sum with it is rounded and its low bits are the integer.
constexpr double kRounder = 0x1.8p23;

double nearestFloat(double value) { return static_cast<float>(value); }

Expr multiplyAdd(const Expr& a, const Expr& b, const Expr& c) { return apply(Op::MultiplyAdd, {a, b, c}); }

Expr polynomial(const std::vector<double>& coefficients, const Expr& x) {
  Expr sum = coefficients.back();
  for (auto next = coefficients.rbegin() + 1; next != coefficients.rend(); ++next) sum = multiplyAdd(sum, x, *next);
  return sum;
}

/// The number is 2^exponent * (1 + excess). The exponent still has the bits of kRounder, which every use shifts out.
struct Exponential {
  Expr exponent;
  Expr excess;
};

/// `x` is at most 128 in magnitude.
Exponential splitExponential(const Expr& x) {
  // The first part has few enough bits that its product with the exponent is exact.
  constexpr double kLn2Head = 0x1.63p-1;
  const Expr shifted = multiplyAdd(x, std::numbers::log2e, kRounder);
  const Expr whole = shifted - kRounder;
  const Expr rest = multiplyAdd(whole, kLn2Head - std::numbers::ln2, multiplyAdd(whole, -kLn2Head, x));
  const auto tail = [](double r) { return std::abs(r) < 1e-6 ? 0.5 : (std::expm1(r) - r) / (r * r); };
  const Expr excess = multiplyAdd(rest * rest, polynomial(fitPolynomial(tail, -0.35, 0.35, 4), rest), rest);
  return {bitCast(shifted, Int32), excess};
}

/// Only the low nine bits of the exponent count.
Expr powerOfTwo(const Expr& exponent) { return fromBits((exponent + 127) << 23); }

/// Returns the number, whose logarithm is `size` in units of which `octave` make a factor of two. Where the result is
/// zero or infinite, the number's parts may be anything.
Expr assembled(const Exponential& number, const Expr& size, double octave) {
  const Expr& exponent = number.exponent;
  const auto scaledBy = [&](const Expr& scale) { return multiplyAdd(number.excess, scale, scale); };
  // A power that is applied in two steps reaches infinity and the subnormals.
  const Expr half = exponent >> 1;
  const Expr inTwoSteps = scaledBy(powerOfTwo(half)) * powerOfTwo(exponent - half);
  const Expr extreme = select(size > 129 * octave, INFINITY, select(size < -151 * octave, 0, inTwoSteps));
  return selectRarely(abs(size) > 125 * octave, extreme, scaledBy(powerOfTwo(exponent)));
}

Expr exponential(const Expr& x) { return assembled(splitExponential(x), x, std::numbers::ln2); }

/// e^x - 1, accurate near zero too. `x` is at most 80 in magnitude.
Expr exponentialLessOne(const Expr& x) {
  const auto [exponent, excess] = splitExponential(x);
  const Expr scale = powerOfTwo(exponent);
  return multiplyAdd(excess, scale, scale - 1);
}

Expr hyperbolicTangent(const Expr& x) {
  const Expr grown = exponentialLessOne(clamp(x + x, -20, 20));
  return grown / (grown + 2);
}

/// erfc(a) = e^(a q(a)), where q is smooth.
Expr errorFunction(const Expr& x) {
  const auto q = [](double a) { return std::log(std::erfc(a)) / a; };
  const Expr size = min(abs(x), 4);
  const Expr negated = exponentialLessOne(size * polynomial(fitPolynomial(q, 0, 4, 11), size));
  return select(x < 0, negated, abs(negated));
}

/// log(1 + u) = u + u^2 tail(u)
double tailOfLogarithm(double u) { return (std::log1p(u) - u) / (u * u); }

Expr softplusOf(const Expr& x) {
  const Expr decay = exponential(-abs(x));
  return max(x, 0) + multiplyAdd(decay * decay, polynomial(fitPolynomial(tailOfLogarithm, 0, 1, 9), decay), decay);
}

/// The magnitude of a number is 2^octaves * (1 + excess), with the last factor between the roots of 1/2 and of 2. So a
/// number near 1 has no terms that cancel.
struct Logarithm {
  Expr octaves;
  Expr excess;
};

Logarithm splitLogarithm(const Expr& x) {
  const FloatFields fields(x);
  // A subnormal is scaled up, and then gets an exponent below those that a float has.
  const Expr scaledUp = bitCast(abs(x) * 0x1p23, Int32) - (23 << 23);
  const Expr unusual = select(fields.magnitudeBits() < FloatFields::kLeastNormalBits, scaledUp, fields.magnitudeBits());
  const Expr bits = selectRarely(fields.isNotPositiveNormal(), unusual, fields.bits());
  const Expr octaves = (bits - bitsOfFloat(1 / std::numbers::sqrt2)) >> 23;
  return {cast(octaves, Float32), fromBits(bits - (octaves << 23)) - 1};
}

Expr logarithm(const Expr& x) {
  const auto [octaves, excess] = splitLogarithm(x);
  const Expr rest =
      multiplyAdd(excess * excess, polynomial(fitPolynomial(tailOfLogarithm, -0.293, 0.415, 8), excess), excess);
  const Expr finite = multiplyAdd(octaves, std::numbers::ln2, rest);
  const Expr special = select(equal(x, 0), -INFINITY, select(x < 0, NAN, select(x < INFINITY, finite, x)));
  return selectRarely(FloatFields(x).isNotPositiveNormal(), special, finite);
}

/// The number is the sum of the two, and `low` holds what `high` has rounded away.
struct TwoFloats {
  Expr high;
  Expr low;
};

/// A power multiplies the error of its base's logarithm by up to 150, so this keeps about 30 bits.
TwoFloats preciseLog2(const Expr& x) {
  // With s = excess / (2 + excess), the logarithm of 1 + excess is 2 atanh(s).
  const auto [octaves, excess] = splitLogarithm(x);
  const Expr reciprocal = 1 / (excess + 2);
  const Expr s = excess * reciprocal;
  const Expr lostOfS = multiplyAdd(-s, excess, multiplyAdd(s, -2, excess)) * reciprocal;

  constexpr double kSlope = 2 * std::numbers::log2e;
  const auto tail = [](double square) {
    return kSlope * (std::atanh(std::sqrt(square)) / std::sqrt(square) - 1) / square;
  };
  const Expr square = s * s;
  const Expr linear = s * kSlope;
  const Expr lostOfLinear = multiplyAdd(lostOfS, multiplyAdd(square, kSlope, kSlope), multiplyAdd(s, kSlope, -linear));
  const Expr curved =
      multiplyAdd(square, polynomial(fitPolynomial(tail, 0, 0.0295, 3), square), kSlope - nearestFloat(kSlope));
  const Expr rest = multiplyAdd(s, curved, lostOfLinear);
  const Expr high = octaves + (linear + rest);
  return {high, octaves - high + linear + rest};
}

Expr powerOf(const Expr& x, const Expr& y) {
  const auto [high, low] = preciseLog2(x);
  const Expr octaves = y * high;
  const Expr shifted = octaves + kRounder;
  const Expr rest = multiplyAdd(y, low, multiplyAdd(y, high, kRounder - shifted));
  const auto ratio = [](double r) { return std::expm1(r * std::numbers::ln2) / r; };
  const Expr excess = rest * polynomial(fitPolynomial(ratio, -0.501, 0.501, 5), rest);
  return powerOfAnyBase(x, y, assembled({bitCast(shifted, Int32), excess}, octaves, 1));
}

Expr arctangent(const Expr& x) {
  // Beyond 1, atan(x) = pi/2 - atan(1/x).
  const Expr isSteep = abs(x) > 1;
  const Expr slope = select(isSteep, 1 / abs(x), abs(x));
  const auto tail = [](double square) { return (std::atan(std::sqrt(square)) / std::sqrt(square) - 1) / square; };
  const Expr square = slope * slope;
  const Expr angle = multiplyAdd(slope * square, polynomial(fitPolynomial(tail, 0, 1, 8), square), slope);
  return withSignOf(x, select(isSteep, std::numbers::pi / 2 - angle, angle));
}

/// The sign bit of `flip` says whether to negate.
Expr flippedBy(const Expr& flip, const Expr& x) { return fromBits(bitCast(x, Int32) ^ flip); }

/// Returns an angle of at most about pi/2 whose sine is that of x, or its cosine. This is Cody and Waite's reduction,
/// for magnitudes of up to 2^16.
Expr foldedNearAngle(const Expr& x, bool isCosine) {
  // These three floats add up to pi. All are positive, so that a zero keeps its sign.
  constexpr std::array kPartsOfPi{0x1.921fb4p1, 0x1.4442d0p-23, 0x1.846989p-47};
  const Expr shifted =
      isCosine ? multiplyAdd(x, std::numbers::inv_pi, 0.5) + kRounder : multiplyAdd(x, std::numbers::inv_pi, kRounder);
  const Expr halfTurns = shifted - kRounder - (isCosine ? 0.5 : 0);
  Expr angle = x;
  for (const double part : kPartsOfPi) angle = multiplyAdd(halfTurns, -part, angle);
  return flippedBy(bitCast(shifted, Int32) << 31, angle);
}

/// Does the same for an angle of which a whole turn is 2^64.
Expr foldedTurns(const Expr& turns) {
  const Expr rest = turns << 1;
  const Expr lowWord = cast(cast(rest, UInt32), Float32) * std::ldexp(std::numbers::pi, -64);
  const Expr angle = multiplyAdd(cast(cast(rest >> 32, Int32), Float32), std::ldexp(std::numbers::pi, -32), lowWord);
  return flippedBy((cast(turns >> 32, Int32) + (1 << 30)) & INT32_MIN, angle);
}

}  // namespace

Expr FloatMath::sine(const Expr& x, bool isCosine) {
  // The product with zero makes an infinity a NaN.
  const Expr far = foldedTurns(turns_.of(x) + (isCosine ? int64_t{1} << 62 : 0)) + x * 0;
  const Expr angle = selectRarely(abs(x) > 0x1p16, far, foldedNearAngle(x, isCosine));
  const auto tail = [](double square) { return (std::sin(std::sqrt(square)) / std::sqrt(square) - 1) / square; };
  const Expr square = angle * angle;
  // Adding zero makes the cube of -0 positive, and so its sine negative.
  const Expr cube = multiplyAdd(angle, square, 0);
  return multiplyAdd(cube, polynomial(fitPolynomial(tail, 0, 2.5, 4), square), angle);
}

Expr FloatMath::expand(const Expr& node) {
  if (!isFloat(node.type()) || node.operands().empty()) return node;
  const Expr& x = node.operand(0);
  if (node.type() == Float64) {
    if (node.op() == Op::Sigmoid) return 1 / (1 + exp(-x));
    if (node.op() != Op::Softplus) return node;
    // The last term makes up for what the sum has rounded away.
    const Expr decay = exp(-abs(x));
    const Expr sum = 1 + decay;
    return max(x, 0) + (log(sum) + (decay - (sum - 1)));
  }
  switch (node.op()) {
    case Op::Sqrt: return node;
    case Op::Exp: return exponential(x);
    case Op::Sigmoid: return 1 / (1 + exponential(-x));
    case Op::Tanh: return hyperbolicTangent(x);
    case Op::Erf: return errorFunction(x);
    default: break;
  }
  // The others need a fused multiply-add, which only an FPU has.
  if (!hasFpu_) return integers_.expand(node);
  switch (node.op()) {
    case Op::Softplus: return softplusOf(x);
    case Op::Log: return logarithm(x);
    case Op::Pow: return powerOf(x, node.operand(1));
    case Op::Sin: return sine(x, false);
    case Op::Cos: return sine(x, true);
    case Op::Atan: return arctangent(x);
    default: return expandDerivedFunction(node, [this](const Expr& basic) { return expand(basic); });
  }
}

}  // namespace onnx2rv::backend
