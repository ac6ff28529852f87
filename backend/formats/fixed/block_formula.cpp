#include "backend/formats/fixed/block_formula.h"

#include <algorithm>
#include <bit>
#include <cmath>

#include "ir/loads.h"

namespace onnx2rv::backend::fixed {
namespace {

using namespace ir;
using enum ElementType;

/// A formula that would lose more bits than this goes on in float32.
constexpr int kMostSlack = 10;
/// A sum of more terms has 64 bits, and becomes a float32.
constexpr int64_t kMostShortTerms = 16;

int bitsToCount(int64_t terms) { return static_cast<int>(std::bit_width(static_cast<uint64_t>(terms - 1))); }

bool isFiniteLiteral(const Expr& node) { return node.isLiteral() && std::isfinite(node.number().real); }

bool dependsOnAny(const Expr& expr, std::span<const Expr> variables) {
  return std::ranges::any_of(variables, [&](const Expr& variable) { return expr.dependsOn(variable); });
}

/// A Min or a Max of something and a number.
struct Bounded {
  Expr operand;
  double bound;
};

std::optional<Bounded> asBounded(const Expr& node, Op op) {
  if (node.op() != op) return std::nullopt;
  for (const size_t side : {0, 1}) {
    if (isFiniteLiteral(node.operand(side))) return Bounded{node.operand(1 - side), node.operand(side).number().real};
  }
  return std::nullopt;
}

/// A clamp's exponent follows its larger bound, which must leave the other one enough bits.
bool suitOneExponent(double low, double high) {
  constexpr double kWidestRatio = 64;
  if (low > 0 || high < 0 || low == high) return false;
  return low == 0 || high == 0 || std::max(-low, high) <= kWidestRatio * std::min(-low, high);
}

bool isMultipleOf(const Expr& product, const Expr& factor) {
  return product.op() == Op::Multiply && (product.operand(0) == factor || product.operand(1) == factor);
}

/// A float of about the block's size joins the mantissa, which spares a sum of floats. Any other, such as a mask or an
/// epsilon, is added as a float.
Expr plusFloat(const Scaled& block, const Expr& addend) {
  constexpr int kShifts = 15;
  const Expr bits = bitCast(addend, UInt32);
  const Expr field = cast((bits << 1) >> 24, Int32);
  const Expr shift = cast(block.exponent + 157 - field, UInt32);
  const Expr joins = (shift < kShifts) & (cast(field - 1, UInt32) < 254);
  const Expr size = cast(((bits << 8) | (int64_t{1} << 31)) >> 2 >> (shift & 31), Int32) & -cast(joins, Int32);
  const Expr sign = cast(bits, Int32) >> 31;
  const Expr sum = ldexp((block.mantissa >> 1) + ((size ^ sign) - sign), block.exponent + 1);
  return selectRarely(logicalNot(joins), sum + addend, sum);
}

}  // namespace

std::optional<Scaled> ScaledConstants::at(const Value& constant, const Expr& address) {
  const auto [entry, isNew] = tables_.try_emplace(constant);
  Tables& tables = entry->second;
  const std::vector<double> reals = isNew ? constant.constant().reals() : std::vector<double>();
  if (isNew && std::ranges::all_of(reals, [](double real) { return std::isfinite(real); })) {
    const auto tableOf = [&](ElementType type, Expr Scaled::*field) {
      return Value(generateTensor(type, {constant.count()},
                                  [&](int64_t index) { return (scaledOf(reals[index]).*field).number(); }));
    };
    tables = {tableOf(Int32, &Scaled::mantissa), tableOf(Int16, &Scaled::exponent)};
  }
  if (!tables.mantissas) return std::nullopt;
  return Scaled{load(tables.mantissas, address), cast(load(tables.exponents, address), Int32), 0,
                tables.mantissas.range().low >= 0};
}

std::optional<Scaled> ScaledConstants::reciprocalAt(const Value& constant, const Expr& address) {
  Value& reciprocals = reciprocals_[constant];
  if (!reciprocals) {
    const Tensor divisors = constant.constant();
    reciprocals = Value(generateTensor(Float64, {divisors.count()},
                                       [&](int64_t index) { return Number{.real = 1 / divisors.real(index)}; }));
  }
  return at(reciprocals, address);
}

BlockFormula::BlockFormula(const Nest& nest, const BlockTensors& tensors, ScaledConstants& constants,
                           bool roundsAsFloat32)
    : tensors_(tensors), constants_(constants), roundsAsFloat32_(roundsAsFloat32) {
  std::vector<Expr> indices;
  for (const Expr& load : loadsOf(nest.roots())) {
    const auto tensor = tensors.find(load.source());
    if (tensor == tensors.end()) continue;
    const auto [sample, channel] = tensor->second.blockOf(load.operand(0));
    indices.insert(indices.end(), {sample, channel});
  }
  for (const Expr& axis : nest.axes) {
    const auto varies = [&](const Expr& index) { return index.dependsOn(axis); };
    if (std::ranges::any_of(indices, varies)) blockAxes_.push_back(axis);
  }
}

Expr BlockFormula::plain(const Expr& node) {
  if (!plain_.contains(node)) plain_.emplace(node, lowerPlain(node));
  return plain_.at(node);
}

std::optional<Scaled> BlockFormula::scaled(const Expr& node) {
  if (node.type() != Float32 || !hasLoads(node)) return std::nullopt;
  if (!scaled_.contains(node)) {
    const std::optional<Scaled> x = lowerScaled(node);
    scaled_.emplace(node, x && x->slack <= kMostSlack ? x : std::nullopt);
  }
  return scaled_.at(node);
}

Expr BlockFormula::lowerPlain(const Expr& node) {
  if (!hasLoads(node)) return node;
  if (const std::optional<Scaled> x = scaled(node)) return toFloat(*x);
  if (const std::optional<Expr> sum = lowerLongSum(node)) return *sum;
  if (node.op() == Op::Add && !roundsAsFloat32_) {
    for (const size_t side : {0, 1}) {
      const std::optional<Scaled> x = scaled(node.operand(side));
      if (x && x->slack < kMostSlack) return plusFloat(*x, plain(node.operand(1 - side)));
    }
  }
  if (isComparison(node.op()) && node.op() != Op::NotEqual) {
    for (const size_t side : {0, 1}) {
      const std::optional<Scaled> x = scaled(node.operand(side));
      if (!x || !node.operand(1 - side).isLiteral(0)) continue;
      const Expr holds = side == 0 ? apply(node.op(), {x->mantissa, 0}) : apply(node.op(), {0, x->mantissa});
      return holds & logicalNot(isNanExponent(x->exponent));
    }
  }
  std::vector<Expr> operands;
  for (const Expr& operand : node.operands()) operands.push_back(plain(operand));
  return withOperands(node, std::move(operands));
}

std::optional<Scaled> BlockFormula::lowerScaled(const Expr& node) {
  const Expr& a = node.operand(0);
  const Expr& b = node.operands().back();
  switch (node.op()) {
    case Op::Load: {
      const auto tensor = tensors_.find(node.source());
      return tensor != tensors_.end() ? std::optional(tensor->second.at(plain(a))) : std::nullopt;
    }
    case Op::Negate: {
      const std::optional<Scaled> x = scaled(a);
      return x ? std::optional(-*x) : std::nullopt;
    }
    case Op::Abs: {
      const std::optional<Scaled> x = scaled(a);
      return x ? std::optional(Scaled{abs(x->mantissa), x->exponent, x->slack, true}) : std::nullopt;
    }
    case Op::Min:
    case Op::Max: return lowerClamp(node);
    case Op::Select: return lowerSelect(node);
    case Op::Minimum:
    case Op::Maximum: return lowerExtreme(node);
    default: break;
  }
  if (roundsAsFloat32_) return std::nullopt;
  switch (node.op()) {
    case Op::Add:
    case Op::Subtract: return lowerSum(node);
    case Op::Multiply: return lowerProduct(a, b);
    case Op::Divide: return lowerQuotient(a, b);
    case Op::Sum: return lowerShortSum(node);
    default: return std::nullopt;
  }
}

/// Returns a float that is the same for all the elements of the block. One that varies, as a mask does, has no place
/// there.
std::optional<Scaled> BlockFormula::beside(const Scaled& block, const Expr& node) {
  if (node.isLiteral()) return isFiniteLiteral(node) ? std::optional(scaledOf(node.number().real)) : std::nullopt;
  if (!node.dependsOnlyOn(blockAxes_)) return std::nullopt;
  if (node.op() == Op::Load && node.source().isConstant()) return constants_.at(node.source(), plain(node.operand(0)));
  // Blocks of one element gain nothing, and would turn a mask's infinity into a NaN.
  if (block.mantissa.dependsOnlyOn(blockAxes_)) return std::nullopt;
  return scaledOf(FloatFields(plain(node)));
}

std::optional<Scaled> BlockFormula::lowerSum(const Expr& node) {
  std::optional<Scaled> a = scaled(node.operand(0));
  std::optional<Scaled> b = scaled(node.operand(1));
  if (a && !b) b = beside(*a, node.operand(1));
  if (b && !a) a = beside(*b, node.operand(0));
  if (!a || !b) return std::nullopt;
  return node.op() == Op::Add ? *a + *b : *a - *b;
}

std::optional<Scaled> BlockFormula::lowerProduct(const Expr& a, const Expr& b) {
  for (const auto& [first, second] : {std::pair(a, b), {b, a}}) {
    const std::optional<Scaled> x = scaled(first);
    if (!x) continue;
    if (const std::optional<Scaled> gate = scaled(second); gate && gate->isClamped) return times(*x, *gate);
    if (const std::optional<Scaled> factor = beside(*x, second)) return times(*x, *factor);
  }
  return std::nullopt;
}

std::optional<Scaled> BlockFormula::lowerQuotient(const Expr& dividend, const Expr& divisor) {
  const std::optional<Scaled> x = scaled(dividend);
  if (!x) return std::nullopt;
  if (isFiniteLiteral(divisor) && !divisor.isLiteral(0)) return times(*x, scaledOf(1 / divisor.number().real));
  if (divisor.op() != Op::Load || !divisor.source().isConstant() || !divisor.dependsOnlyOn(blockAxes_))
    return std::nullopt;
  const std::optional<Scaled> reciprocal = constants_.reciprocalAt(divisor.source(), plain(divisor.operand(0)));
  return reciprocal ? std::optional(times(*x, *reciprocal)) : std::nullopt;
}

std::optional<Scaled> BlockFormula::lowerClamp(const Expr& node) {
  const bool lowers = node.op() == Op::Min;
  const std::optional<Bounded> outer = asBounded(node, node.op());
  if (!outer) return std::nullopt;
  if (const std::optional<Bounded> inner = asBounded(outer->operand, lowers ? Op::Max : Op::Min)) {
    const double low = lowers ? inner->bound : outer->bound;
    const double high = lowers ? outer->bound : inner->bound;
    const std::optional<Scaled> x = scaled(inner->operand);
    if (x && suitOneExponent(low, high)) return clamped(*x, low, high);
  }
  const std::optional<Scaled> x = scaled(outer->operand);
  if (!x) return std::nullopt;
  if (outer->bound == 0) return lowers ? -relu(-*x) : relu(*x);
  // Any other bound could be lost below the last bit of the elements that it replaces.
  if (lowers && x->isNonNegative && outer->bound > 0) return clamped(*x, 0, outer->bound);
  return std::nullopt;
}

/// Arms of unrelated sizes cannot share an exponent. Those of a padding or a leaky Relu can.
std::optional<Scaled> BlockFormula::lowerSelect(const Expr& node) {
  const Expr& a = node.operand(1);
  const Expr& b = node.operand(2);
  const auto armOf = [&](const Expr& arm) { return arm.isLiteral(0) ? scaledOf(0.0) : scaled(arm); };
  const std::optional<Scaled> then = armOf(a);
  const std::optional<Scaled> otherwise = armOf(b);
  const bool areRelated = a.isLiteral(0) != b.isLiteral(0) || isMultipleOf(a, b) || isMultipleOf(b, a);
  if (!then || !otherwise || !areRelated) return std::nullopt;
  return selected(plain(node.operand(0)), *then, *otherwise);
}

std::optional<Scaled> BlockFormula::lowerExtreme(const Expr& node) {
  const Expr variable = plain(node.operand(1));
  std::optional<Scaled> x = scaled(node.operand(0));
  // A loop with a run-time length may give an infinity.
  if (!x || x->exponent.dependsOn(variable) || !variable.operands().empty()) return std::nullopt;
  x->mantissa = apply(node.op(), {x->mantissa, variable});
  return x;
}

BlockFormula::NestedSum BlockFormula::peel(const Expr& sum) {
  NestedSum nested{sum};
  for (; nested.term.op() == Op::Sum; nested.term = Expr(nested.term.operand(0)))
    nested.count *= nested.variables.emplace_back(plain(nested.term.operand(1))).tripCount();
  return nested;
}

std::optional<Scaled> BlockFormula::lowerShortSum(const Expr& node) {
  const auto [term, variables, count] = peel(node);
  const std::optional<Scaled> x = count <= kMostShortTerms ? scaled(term) : std::nullopt;
  if (!x || dependsOnAny(x->exponent, variables)) return std::nullopt;
  const int growth = bitsToCount(count);
  return Scaled{reduceOver(Op::Sum, x->mantissa >> growth, variables), x->exponent + growth, x->slack + growth,
                x->isNonNegative};
}

std::optional<Expr> BlockFormula::lowerLongSum(const Expr& node) {
  if (node.op() != Op::Sum || node.type() != Float32) return std::nullopt;
  const auto [term, variables, count] = peel(node);
  Expr integer;
  Expr exponent;
  if (const std::optional<Scaled> x = scaled(term)) {
    integer = wide(x->mantissa);
    exponent = x->exponent;
  } else if (term.op() == Op::Multiply) {
    // The terms of a variance or of a dot product keep both their words.
    const std::optional<Scaled> a = scaled(term.operand(0));
    const std::optional<Scaled> b = scaled(term.operand(1));
    if (!a || !b) return std::nullopt;
    const int dropped = std::max(bitsToCount(count) - 2, 0);
    integer = (wide(a->mantissa) * wide(b->mantissa)) >> dropped;
    exponent = a->exponent + b->exponent + dropped;
  }
  if (!integer || dependsOnAny(exponent, variables)) return std::nullopt;
  hasIntegerSum_ = true;
  return toFloat(narrowed(reduceOver(Op::Sum, integer, variables), exponent));
}

}  // namespace onnx2rv::backend::fixed
