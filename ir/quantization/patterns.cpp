#include "ir/quantization/patterns.h"

#include <algorithm>
#include <cmath>
#include <unordered_map>

#include "ir/linear.h"

namespace onnx2rv::ir {
namespace {

using enum ElementType;

/// Larger integers are no quantised values, and their products and sums might not fit.
constexpr Wide kLargestInteger = 1 << 24;

std::optional<IntegerSum> single(const Expr& integer, double coefficient) {
  if (integer.range().magnitude() > kLargestInteger) return std::nullopt;
  const Linear linear = Linear::of(cast(integer, Int32));
  IntegerSum sum{{}, static_cast<double>(linear.offset) * coefficient};
  for (const auto& [factor, stride] : linear.terms)
    sum.terms.push_back({factor, static_cast<double>(stride) * coefficient});
  return sum;
}

std::optional<IntegerSum> scaled(std::optional<IntegerSum> sum, double factor) {
  if (!sum || !std::isfinite(factor)) return std::nullopt;
  for (IntegerSum::Term& term : sum->terms) term.coefficient *= factor;
  sum->offset *= factor;
  return sum;
}

/// Each integer stays one term, however often it is added.
std::optional<IntegerSum> added(std::optional<IntegerSum> a, const std::optional<IntegerSum>& b) {
  if (!a || !b) return std::nullopt;
  for (const IntegerSum::Term& term : b->terms) {
    const auto same = std::ranges::find(a->terms, term.integer, &IntegerSum::Term::integer);
    if (same == a->terms.end()) {
      a->terms.push_back(term);
    } else {
      same->coefficient += term.coefficient;
    }
  }
  a->offset += b->offset;
  return a;
}

/// Looks at each node once, however many others share it.
class SumFinder {
 public:
  std::optional<IntegerSum> sumOf(const Expr& real) {
    if (!known_.contains(real)) known_.emplace(real, find(real));
    return known_.at(real);
  }

 private:
  /// The real number as a positive coefficient times an integer that is zero where it is.
  std::optional<IntegerSum::Term> centred(const Expr& real) {
    const std::optional<IntegerSum> sum = sumOf(real);
    const std::optional<int64_t> zero = sum ? sum->zero() : std::nullopt;
    if (!zero) return std::nullopt;
    return IntegerSum::Term{sum->terms[0].integer - *zero, sum->terms[0].coefficient};
  }

  /// This serves operations that commute with a positive factor.
  template <class Operation>
  std::optional<IntegerSum> onCentred(const Expr& real, Operation operation) {
    const std::optional<IntegerSum::Term> term = centred(real);
    return term ? single(operation(term->integer), term->coefficient) : std::nullopt;
  }

  std::optional<IntegerSum> productOf(const Expr& a, const Expr& b) {
    if (a.isLiteral()) return scaled(sumOf(b), a.number().real);
    if (b.isLiteral()) return scaled(sumOf(a), b.number().real);
    const std::optional<IntegerSum::Term> other = centred(b);
    if (!other) return std::nullopt;
    return scaled(onCentred(a, [&](const Expr& integer) { return integer * other->integer; }), other->coefficient);
  }

  std::optional<IntegerSum> reductionOf(const Expr& reduction) {
    const Expr& variable = reduction.operand(1);
    std::optional<IntegerSum> sum = sumOf(reduction.operand(0));
    if (!sum || sum->terms.size() != 1 || sum->terms[0].coefficient <= 0 || !variable.operands().empty())
      return std::nullopt;
    Expr& integer = sum->terms[0].integer;
    integer = apply(reduction.op(), {integer, variable});
    if (reduction.op() == Op::Sum) sum->offset *= static_cast<double>(variable.tripCount());
    return integer.range().magnitude() <= kLargestInteger ? sum : std::nullopt;
  }

  std::optional<IntegerSum> find(const Expr& real) {
    if (real.isLiteral()) return scaled(IntegerSum{{}, 1}, real.number().real);
    const Expr& a = real.operand(0);
    const Expr& b = real.operands().back();
    switch (real.op()) {
      case Op::Cast: return isInteger(a.type()) ? single(a, 1) : sumOf(a);
      case Op::Negate: return scaled(sumOf(a), -1);
      case Op::Add: return added(sumOf(a), sumOf(b));
      case Op::Subtract: return added(sumOf(a), scaled(sumOf(b), -1));
      case Op::Divide: return b.isLiteral() ? scaled(sumOf(a), 1 / b.number().real) : std::nullopt;
      case Op::Multiply: return productOf(a, b);
      case Op::Max:
        return b.isLiteral(0) ? onCentred(a, [](const Expr& integer) { return max(integer, 0); }) : std::nullopt;
      case Op::Select:
        if (!b.isLiteral(0)) return std::nullopt;
        return onCentred(real.operand(1), [&](const Expr& integer) { return select(a, integer, 0); });
      case Op::Sum:
      case Op::Minimum:
      case Op::Maximum: return reductionOf(real);
      default: return std::nullopt;
    }
  }

  std::unordered_map<Expr, std::optional<IntegerSum>> known_;
};

}  // namespace

std::optional<IntegerSum> IntegerSum::of(const Expr& real) { return SumFinder().sumOf(real); }

std::optional<int64_t> IntegerSum::zero() const {
  if (terms.size() != 1 || !(terms[0].coefficient > 0)) return std::nullopt;
  const double steps = -offset / terms[0].coefficient;
  // Only the rounding of doubles is forgiven: a small offset, such as an epsilon, is no zero point.
  const bool whole = std::abs(steps) < 1e7 && std::abs(steps - std::round(steps)) <= 1e-12 * std::abs(steps);
  return whole ? std::optional<int64_t>(std::llround(steps)) : std::nullopt;
}

Expr nearestInteger(const Expr& steps, const Expr& zero, const Interval& range, ElementType type) {
  const Expr rounded = roundEven(steps) + cast(zero, steps.type());
  const auto low = static_cast<double>(range.low);
  return cast(min(select(low < rounded, rounded, low), static_cast<double>(range.high)), type);
}

std::optional<Quantizer> Quantizer::of(const Expr& integer) {
  const ElementType type = integer.type();
  if (integer.op() != Op::Cast || type == Bool || bytesOf(type) > 2 || isInteger(integer.operand(0).type()))
    return std::nullopt;
  Quantizer quantizer{.real = integer.operand(0), .low = 0, .high = 0};
  Expr& rest = quantizer.real;
  // Takes `rest op literal` apart.
  const auto peel = [&](Op op) -> std::optional<double> {
    if (rest.op() != op || !rest.operand(1).isLiteral()) return std::nullopt;
    const double value = rest.operand(1).number().real;
    rest = Expr(rest.operand(0));
    return value;
  };
  const double high = peel(Op::Min).value_or(INFINITY);
  const bool isRaised = rest.op() == Op::Select && rest.operand(2).isLiteral() && rest.operand(0).op() == Op::Less &&
                        rest.operand(0).operand(0).isLiteral(rest.operand(2).number().real) &&
                        rest.operand(0).operand(1) == rest.operand(1);
  const double low = isRaised ? rest.operand(2).number().real : peel(Op::Max).value_or(-INFINITY);
  if (isRaised) rest = Expr(rest.operand(1));
  const double zero = peel(Op::Add).value_or(0);
  const auto isWhole = [&](double value) {
    return std::abs(value) < 1e6 && value == std::round(value) &&
           Interval{std::llround(value), std::llround(value)}.fits(type);
  };
  if (rest.op() != Op::Round || !isWhole(low) || !isWhole(high) || !isWhole(zero) || low > high) return std::nullopt;
  quantizer = {rest.operand(0), 1, std::llround(zero), std::llround(low), std::llround(high), rest.operand(0)};

  for (bool peeled = true; peeled;) {
    const bool byPositive = rest.operands().size() == 2 && rest.operand(1).isLiteral() &&
                            std::isnormal(rest.operand(1).number().real) && rest.operand(1).number().real > 0;
    if (const auto divisor = byPositive ? peel(Op::Divide) : std::nullopt) {
      quantizer.multiplier /= *divisor;
    } else if (const auto most = peel(Op::Min)) {
      quantizer.narrowTo(-INFINITY, *most);
    } else if (const auto least = peel(Op::Max)) {
      quantizer.narrowTo(*least, INFINITY);
    } else {
      peeled = false;
    }
  }
  return quantizer;
}

void Quantizer::narrowTo(double least, double most) {
  const auto stepOf = [&](double bound) {
    return std::llround(std::clamp(std::nearbyint(bound * multiplier) + static_cast<double>(zero),
                                   static_cast<double>(low), static_cast<double>(high)));
  };
  const int64_t lowest = stepOf(least);
  high = stepOf(most);
  low = lowest;
}

}  // namespace onnx2rv::ir
