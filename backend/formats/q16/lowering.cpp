#include "backend/formats/q16/lowering.h"

#include <algorithm>
#include <cmath>
#include <numbers>

#include "backend/formats/q16/comparisons.h"
#include "backend/formats/q16/contractions.h"
#include "ir/sensitivity.h"
#include "support/error.h"

namespace onnx2rv::backend::q16 {
namespace {

using namespace ir;
using enum ElementType;

/// The exponential of this is zero even in a wide number.
constexpr double kVanishingLogarithm = -32;

Expr withSignOf(const Expr& sign, const Expr& magnitude) { return select(sign < 0, -magnitude, magnitude); }

/// A logarithm that reports nothing at zero, for formulas that treat zero apart.
Expr logOfSize(const Expr& x) { return log(select(equal(x, 0), 1, abs(x))); }

Expr power(const Expr& base, const Expr& exponent) {
  const Expr atZero = cast(equal(exponent, 0), base.type());
  const Expr size = select(equal(base, 0), atZero, exp(exponent * logOfSize(base)));
  const Expr odd = notEqual(cast(exponent, Int32) & 1, 0);
  return select((base < 0) & odd, -size, size);
}

/// The result is true where floats would give a NaN or an infinity.
Expr powerIsUndefined(const Expr& base, const Expr& exponent) {
  return ((base < 0) & notEqual(exponent, floor(exponent))) | (equal(base, 0) & (exponent < 0));
}

Expr product(const Expr& factor, const Expr& variable) {
  // Large factors could outweigh the logarithm that stands in for that of zero.
  const Expr vanishes = apply(Op::Maximum, {equal(factor, 0), variable});
  const Expr size = exp(select(vanishes, kVanishingLogarithm, apply(Op::Sum, {logOfSize(factor), variable})));
  const Expr negatives = apply(Op::Sum, {cast(factor < 0, Int32), variable});
  return select(notEqual(negatives & 1, 0), -size, size);
}

/// This is max(x, 0) + log(1 + e^-|x|) and so cannot overflow.
Expr softplus(const Expr& x) {
  const Expr tail = exp(-abs(x));
  // The logarithm's own error would outweigh a small tail, and that of the series does not.
  return max(x, 0) + select(tail < 0x1p-8, tail * (1 - 0.5 * tail), log(1 + tail));
}

/// Operations that have no fixed-point routine of their own, in terms of those that have.
std::optional<Expr> composed(const Expr& node) {
  const Expr& x = node.operand(0);
  const Expr& y = node.operands().back();
  const auto arcsine = [&] { return 2 * apply(Op::Atan, {x / (1 + sqrt(1 - x * x))}); };
  switch (node.op()) {
    case Op::MultiplyAdd: return x * node.operand(1) + y;
    case Op::Sigmoid: return 0.5 + 0.5 * tanh(0.5 * x);
    case Op::Softplus: return softplus(x);
    case Op::Product: return product(x, y);
    case Op::Tan: return apply(Op::Sin, {x}) / apply(Op::Cos, {x});
    case Op::Asin: return arcsine();
    case Op::Acos: return std::numbers::pi / 2 - arcsine();
    case Op::Sinh: return (exp(x) - exp(-x)) * 0.5;
    case Op::Cosh: return (exp(x) + exp(-x)) * 0.5;
    case Op::Asinh: return withSignOf(x, log(abs(x) + sqrt(x * x + 1)));
    case Op::Acosh: return log(x + sqrt(x * x - 1));
    case Op::Atanh: return 0.5 * log((1 + x) / (1 - x));
    default: return std::nullopt;
  }
}

/// Floor, Round, or with Cast towards zero.
Expr wholeNumber(Op op, const Fixed& value) {
  const Fixed x = settled(value);
  if (x.fraction == 0) return x.bits;
  const int64_t one = int64_t{1} << x.fraction;
  const Expr below = x.bits >> x.fraction;
  const Expr rest = x.bits & (one - 1);
  if (op == Op::Floor) return below;
  return below + cast(op == Op::Round ? rest + (below & 1) > one / 2 : (x.bits < 0) & notEqual(rest, 0), below.type());
}

/// Returns the mask of a tensor that holds a mask of this size as well.
double joinedMasks(double known, double size) { return known == 0 || known == size ? size : kMixedMasks; }

}  // namespace

Lowering::Lowering(const Function& function) : epsilons_(function) {
  const Sensitivity sensitivity(function);
  std::vector<Value> readOtherwise;
  for (const BasicBlock& block : function.blocks) {
    for (const Instruction& instruction : block.instructions) {
      const auto* compute = std::get_if<Compute>(&instruction.operation);
      if (compute != nullptr && !compute->initial) readOnlyByNests_.insert(instruction.result);
      if (compute != nullptr && sensitivity.decides(instruction)) {
        for (const Value& operand : operandsOf(instruction)) readForDecisions_.insert(operand);
      }
      std::ranges::copy(compute != nullptr ? std::vector{compute->initial} : operandsOf(instruction),
                        std::back_inserter(readOtherwise));
    }
    std::ranges::copy(operandsOf(block.terminator), std::back_inserter(readOtherwise));
  }
  for (const Value& value : readOtherwise) readOnlyByNests_.erase(value);
}

Lowering::StoredTensor& Lowering::storedTensorOf(const Value& value) {
  if (const auto known = storedTensors_.find(value); known != storedTensors_.end()) return known->second;
  StoredTensor tensor{Value(Int32, {value.count()}), kTensorFraction};
  if (value.isConstant()) {
    const Tensor reals = value.constant();
    double largest = 0x1p-30;
    for (int64_t index = 0; index < value.count(); ++index) {
      if (std::isnan(reals.real(index))) fail("Q16.16 cannot hold a constant that is NaN; use --precision fixed");
      const double size = std::abs(reals.real(index));
      largest = std::max(largest, size);
      if (size >= kLeastMask) tensor.mask = joinedMasks(tensor.mask, size);
    }
    const bool fitsWord = largest < 0x1p15 && !spansManyScales(reals);
    tensor.fraction = fitsWord ? 30 - std::ilogb(largest) : kWideFraction;
    const ElementType type = fitsWord ? Int32 : Int64;
    tensor.bits = Value(generateTensor(type, {reals.count()}, [&](int64_t index) {
      const double units = std::ldexp(clippedToHuge(reals.real(index)), tensor.fraction);
      // An epsilon keeps its sign, as a literal does.
      const double rounded = units == 0 ? 0 : std::copysign(std::max(std::round(std::abs(units)), 1.0), units);
      return convert({.real = rounded}, Float64, type);
    }));
  }
  originals_.emplace(tensor.bits, value);
  return storedTensors_.emplace(value, tensor).first->second;
}

Value Lowering::originalOf(const Value& stored) const {
  const auto original = originals_.find(stored);
  return original == originals_.end() ? stored : original->second;
}

Expr Lowering::storedValue(const Expr& value, const Value& result) {
  if (isInteger(value.type())) return integer(value);
  const Fixed x = real(value);
  const double mask = maskOf(x);
  if (mask == 0 || !readOnlyByNests_.contains(result)) return toTensor(x);
  // Several nests may fill one tensor.
  double& stored = storedTensorOf(result).mask;
  stored = joinedMasks(stored, mask);
  return toMaskedTensor(x);
}

Nest Lowering::lower(const Nest& nest, const Value& result) {
  integers_.clear();
  reals_.clear();
  Nest lowered{{}, integer(nest.address), storedValue(nest.value, result), nest.ordered};
  for (const Expr& axis : nest.axes) lowered.axes.push_back(integer(axis));
  return lowered;
}

Expr Lowering::integer(const Expr& node) {
  if (!integers_.contains(node)) integers_.emplace(node, lowerInteger(node));
  return integers_.at(node);
}

Fixed Lowering::real(const Expr& node) {
  if (!reals_.contains(node)) reals_.emplace(node, lowerReal(node));
  return reals_.at(node);
}

Expr Lowering::lowerInteger(const Expr& node) {
  if (node.operands().empty() || isInteger(node.operand(0).type())) {
    std::vector<Expr> operands;
    for (const Expr& operand : node.operands()) operands.push_back(integer(operand));
    return withOperands(node, std::move(operands));
  }
  if (isComparison(node.op())) return lowerComparison(node);
  if (node.op() == Op::BitCast) fail("Q16.16 has no float bits to reinterpret; use --precision fixed");
  if (node.type() == Bool) return integer(notEqual(node.operand(0), 0));
  return cast(wholeNumber(Op::Cast, trusted(real(node.operand(0)))), node.type());
}

Expr Lowering::lowerComparison(const Expr& node) {
  const Expr& a = node.operand(0);
  const Expr& b = node.operand(1);
  // This is how a model asks for a NaN, of which there are none. The operand may still have something to report.
  if (a == b) return apply(node.op(), {real(a).bits & 0, real(a).bits & 0});
  const Epsilon own = mayBeEpsilon(a) || mayBeEpsilon(b) ? Epsilon::Held : Epsilon::None;
  return compare(node.op(), real(a), real(b), std::max({own, epsilons_.in(a), epsilons_.in(b)}));
}

Fixed Lowering::lowerReduction(const Expr& node) {
  const Expr variable = integer(node.operand(1));
  Fixed term = aligned(real(node.operand(0)), fromReal(0)).first;
  if (node.op() != Op::Sum) return {apply(node.op(), {term.bits, variable}), term.fraction, term.mask};
  // Stand-ins for different numbers could cancel.
  if (std::isnan(term.mask)) term = trusted(term);
  const bool mayOverflow = term.bits.range().magnitude() * variable.tripCount() > INT64_MAX;
  return {apply(mayOverflow ? Op::SaturatingSum : Op::Sum, {wide(term.bits), variable}), term.fraction,
          term.isClipped() ? kMixedMasks : term.mask};
}

Fixed Lowering::lowerExtreme(const Expr& node) {
  const double sign = node.op() == Op::Min ? 1 : -1;
  for (const size_t side : {0, 1}) {
    // A huge bound that the other side cannot reach is no mask.
    const Expr& bound = node.operand(side);
    Fixed x = real(node.operand(1 - side));
    const double reach = std::ldexp(static_cast<double>(x.bits.range().magnitude()), -x.fraction);
    if (bound.isLiteral() && !x.isMasked() && sign * bound.number().real >= reach) return x;
  }
  const auto [a, b] = aligned(real(node.operand(0)), real(node.operand(1)));
  return {apply(node.op(), {a.bits, b.bits}), a.fraction, maskOfEither(a, b)};
}

/// The logarithm of little more than an epsilon hangs on bits that were lost.
Fixed Lowering::lowerLog(const Expr& argument) {
  Fixed logarithm = functions_.log(real(argument));
  if (epsilons_.in(argument) == Epsilon::None) return logarithm;
  const auto [size, floor] = aligned(real(argument), fromReal(epsilons_.noiseFloorOf(argument)));
  return reportingWhere(size.bits < floor.bits, logarithm);
}

std::optional<Fixed> Lowering::reciprocalOf(const Expr& divisor) {
  if (divisor.isLiteral() && !divisor.isLiteral(0)) return fromReal(1 / divisor.number().real);
  if (divisor.op() != Op::Load || !divisor.source().isConstant() || readForDecisions_.contains(divisor.source()))
    return std::nullopt;
  const auto [entry, isNew] = reciprocals_.try_emplace(divisor.source());
  if (isNew) entry->second = reciprocalsOf(divisor.source().constant());
  const StoredTensor& table = entry->second;
  if (!table.bits) return std::nullopt;
  return Fixed{load(table.bits, integer(divisor.operand(0))), table.fraction};
}

Lowering::StoredTensor Lowering::reciprocalsOf(const Tensor& divisors) {
  double least = INFINITY;
  double largest = 0;
  for (const double divisor : divisors.reals()) {
    const double size = 1 / std::abs(divisor);
    if (!(size > 1 / kLeastMask && size < kLeastMask)) return {};
    least = std::min(least, size);
    largest = std::max(largest, size);
  }
  // In one word, each must be right either to 2^-29 or to a float32's precision.
  const bool fitsWord = largest < 8 || largest < 128 * least;
  const int fraction = fitsWord ? 30 - std::ilogb(largest) : kWideFraction;
  const ElementType type = fitsWord ? Int32 : Int64;
  const auto unitsAt = [&](int64_t index) {
    return convert({.real = std::round(std::ldexp(1 / divisors.real(index), fraction))}, Float64, type);
  };
  return {Value(generateTensor(type, {divisors.count()}, unitsAt)), fraction};
}

Fixed Lowering::lowerReal(const Expr& node) {
  if (node.isLiteral()) return fromReal(node.number().real);
  if (node.op() == Op::Load) {
    const Expr address = integer(node.operand(0));
    const StoredTensor& tensor = storedTensorOf(node.source());
    if (tensor.mask != 0 && !tensor.bits.isConstant()) return fromMaskedTensor(load(tensor.bits, address), tensor.mask);
    return {load(tensor.bits, address), tensor.fraction, tensor.mask};
  }
  if (const std::optional<Expr> formula = composed(node)) return real(*formula);
  if (isReduction(node.op())) return lowerReduction(node);

  const auto operand = [&](size_t index) { return real(node.operand(index)); };
  const auto turnsOf = [&] { return operand(0) * fromReal(0.5 / std::numbers::pi); };
  switch (node.op()) {
    case Op::Cast: return isFloat(node.operand(0).type()) ? operand(0) : fromInteger(integer(node.operand(0)));
    case Op::BitCast: fail("Q16.16 has no float bits to reinterpret; use --precision fixed");
    case Op::Ldexp: return scaledBy(integer(node.operand(0)), integer(node.operand(1)));
    case Op::Negate: return -operand(0);
    case Op::Abs: return real(max(node.operand(0), -node.operand(0)));
    case Op::Add: return operand(0) + operand(1);
    case Op::Subtract: return operand(0) + -operand(1);
    case Op::Multiply: return operand(0) * operand(1);
    case Op::Divide: {
      const std::optional<Fixed> reciprocal = reciprocalOf(node.operand(1));
      return reciprocal ? operand(0) * *reciprocal : operand(0) / operand(1);
    }
    case Op::Remainder: {
      const auto [a, b] = aligned(trusted(operand(0)), trusted(operand(1)));
      return {a.bits % b.bits, a.fraction};
    }
    case Op::Min:
    case Op::Max: return lowerExtreme(node);
    case Op::Select: {
      const auto [a, b] = aligned(operand(1), operand(2));
      return {select(integer(node.operand(0)), a.bits, b.bits), a.fraction, maskOfEither(a, b)};
    }
    case Op::Floor:
    case Op::Round: return {wholeNumber(node.op(), operand(0)), 0, operand(0).mask};
    case Op::Binade: {
      const Fixed size = trusted(real(abs(node.operand(0))));
      const auto [top, exponent] = normalized(max(wide(size.bits), 0));
      return scaledBy(cast(top >> 31, Int32), exponent + (31 - size.fraction));
    }
    case Op::Pow: {
      const Expr undefined = integer(powerIsUndefined(node.operand(0), node.operand(1)));
      return reportingWhere(undefined, real(power(node.operand(0), node.operand(1))));
    }
    case Op::Sqrt: return functions_.sqrt(operand(0));
    case Op::Exp: return functions_.exp(operand(0));
    case Op::Log: return lowerLog(node.operand(0));
    case Op::Tanh: return functions_.tanh(operand(0));
    case Op::Erf: return functions_.erf(operand(0));
    case Op::Sin: return functions_.sine(turnsOf());
    case Op::Cos: return functions_.sine(turnsOf() + fromReal(0.25));
    case Op::Atan: return functions_.atan(operand(0));
    default: bug("the operation has no fixed-point form");
  }
}

}  // namespace onnx2rv::backend::q16
