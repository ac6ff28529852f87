// Elementwise arithmetic.
#include <cmath>

#include "frontend/compose/formulas.h"
#include "frontend/operators/families.h"

namespace onnx2rv::frontend {
namespace {

/// Beyond this, the rounding errors of repeated multiplication outgrow that of `pow`.
constexpr double kMostMultipliedPower = 16;
/// 2^64 overflows every integer type, so an exponent that matters has six bits.
constexpr int kIntegerExponentBits = 6;

/// Raises the base by repeated squaring, for an int32 exponent that is not negative. The steps that a literal does not
/// need fold away.
Expr multipliedPower(const Expr& base, const Expr& exponent) {
  Expr result = literal(base.type(), 1);
  Expr square = base;
  for (int bit = 0; bit < kIntegerExponentBits; ++bit) {
    result = result * select(notEqual(exponent & (1 << bit), 0), square, 1);
    square = square * square;
  }
  return result;
}

Expr powerOfFloat(const Expr& base, const Expr& exponent) {
  if (exponent.isLiteral()) {
    const double power = realOf(exponent.number(), exponent.type());
    const double size = std::abs(power);
    if (size == 0.5) return power < 0 ? 1 / sqrt(base) : sqrt(base);
    if (size <= kMostMultipliedPower && size == std::floor(size)) {
      return multipliedPower(power < 0 ? 1 / base : base, literal(ElementType::Int32, size));
    }
  }
  return apply(Op::Pow, {base, cast(exponent, base.type())});
}

/// Exact wherever the result fits its type.
Expr wholePowerOfInteger(const Expr& base, const Expr& exponent) {
  // Of any other exponent only the parity counts: the base is -1, 0 or 1, or else the result overflows or vanishes.
  constexpr int kLimit = 1 << kIntegerExponentBits;
  const Expr reduced = select((exponent >= 0) & (exponent < kLimit), exponent, (exponent & 1) + (kLimit - 2));
  return select((exponent < 0) & notEqual(abs(base), 1), 0, multipliedPower(base, cast(reduced, ElementType::Int32)));
}

Expr powerOfInteger(const Expr& base, const Expr& exponent) {
  if (isInteger(exponent.type())) return wholePowerOfInteger(base, exponent);
  const Expr whole = equal(exponent, floor(exponent));
  const Expr inexact = powerOfFloat(cast(base, ElementType::Float64), select(whole, 0, exponent));
  return select(whole, wholePowerOfInteger(base, cast(exponent, ElementType::Int64)), cast(inexact, base.type()));
}

Expr powerOf(const Expr& base, const Expr& exponent) {
  return isFloat(base.type()) ? powerOfFloat(base, exponent) : powerOfInteger(base, exponent);
}

/// The remainder with the divisor's sign.
Expr flooredRemainder(const Expr& dividend, const Expr& divisor) {
  const Expr rest = dividend % divisor;
  return select(notEqual(rest, 0) & ((rest < 0) ^ (divisor < 0)), rest + divisor, rest);
}

Results modOperator(Node& node) { return (node.flag("fmod") ? binary(Op::Remainder) : binary(flooredRemainder))(node); }

/// Zero and NaN are their own signs.
Expr signum(const Expr& x) { return select(x > 0, 1, select(x < 0, -1, x)); }

Expr combinedBy(Op op, const std::vector<Expr>& terms) {
  Expr result = terms[0];
  for (size_t index = 1; index < terms.size(); ++index) result = apply(op, {result, terms[index]});
  return result;
}

/// The node's inputs, with the first ones combined in steps where they would make an expression of any depth.
std::vector<Value> fewTermsOf(Node& node, Op op) {
  constexpr size_t kMostTerms = 16;
  std::vector<Value> terms;
  for (const Value& input : node.inputs()) {
    if (terms.size() == kMostTerms)
      terms = {elementwise(node.builder(), terms, [&](const std::vector<Expr>& x) { return combinedBy(op, x); })};
    terms.push_back(input);
  }
  return terms;
}

/// An operator that combines any number of inputs.
std::function<Results(Node&)> variadic(Op op) {
  return [op](Node& node) {
    return elementwise(node.builder(), fewTermsOf(node, op),
                       [&](const std::vector<Expr>& x) { return combinedBy(op, x); });
  };
}

Results meanOperator(Node& node) {
  const int64_t count = std::ssize(node.inputs());
  return elementwise(node.builder(), fewTermsOf(node, Op::Add),
                     [&](const std::vector<Expr>& x) { return combinedBy(Op::Add, x) / count; });
}

/// An attribute until opset 11 and an input since, or nothing. A constant is a literal, which a contraction absorbs.
Expr clipBound(Node& node, std::string_view name, size_t index) {
  if (node.opset() < 11) return node.has(name) ? Expr(node.real(name)) : Expr();
  return node.hasInput(index) ? onlyElement(node.input(index)) : Expr();
}

Results clipOperator(Node& node) {
  const Expr low = clipBound(node, "min", 1);
  const Expr high = clipBound(node, "max", 2);
  return elementwise(node.builder(), node.input(0), [&](const Expr& x) {
    const Expr raised = low ? max(x, low) : x;
    return high ? min(raised, high) : raised;
  });
}

}  // namespace

Operators arithmeticOperators() {
  return {
      {"Abs", unary(Op::Abs)},
      {"Acos", unary(Op::Acos)},
      {"Acosh", unary(Op::Acosh)},
      {"Add", binary(Op::Add)},
      {"Asin", unary(Op::Asin)},
      {"Asinh", unary(Op::Asinh)},
      {"Atan", unary(Op::Atan)},
      {"Atanh", unary(Op::Atanh)},
      {"Ceil", unary([](const Expr& x) { return ceil(x); })},
      {"Clip", clipOperator},
      {"Cos", unary(Op::Cos)},
      {"Cosh", unary(Op::Cosh)},
      {"Div", binary(Op::Divide)},
      {"Erf", unary(Op::Erf)},
      {"Exp", unary(Op::Exp)},
      {"Floor", unary(Op::Floor)},
      {"Log", unary(Op::Log)},
      {"Max", variadic(Op::Max)},
      {"Mean", meanOperator},
      {"Min", variadic(Op::Min)},
      {"Mod", modOperator},
      {"Mul", binary(Op::Multiply)},
      {"Neg", unary(Op::Negate)},
      {"Pow", binary(powerOf)},
      {"Reciprocal", unary([](const Expr& x) { return 1.0 / x; })},
      {"Round", unary(Op::Round)},
      {"Sign", unary(signum)},
      {"Sin", unary(Op::Sin)},
      {"Sinh", unary(Op::Sinh)},
      {"Sqrt", unary(Op::Sqrt)},
      {"Sub", binary(Op::Subtract)},
      {"Sum", variadic(Op::Add)},
      {"Tan", unary(Op::Tan)},
  };
}

}  // namespace onnx2rv::frontend
