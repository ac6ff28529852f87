#include "ir/expr.h"

#include <cmath>
#include <optional>

#include "ir/linear.h"
#include "ir/loads.h"
#include "support/algorithms.h"
#include "support/error.h"

namespace onnx2rv::ir {

struct Expr::Node {
  Op op = Op::Literal;
  ElementType type = ElementType::Int32;
  std::vector<Expr> operands{};
  Interval range{};
  Number number{};
  Value source{};
  /// A bare C++ number, which has yet to meet a typed expression.
  bool bare = false;
  /// Whether it has one possible value, and is kept only for the sake of an index check inside it.
  bool onlyChecks = false;
  bool hasLoads = false;
  /// Whether it, or anything below it, may report a saturation. Its range then holds only for runs that report none.
  bool maySaturate = false;
  /// How many terms it has when its sums are multiplied out, each counted as often as it occurs.
  int summands = 1;
  /// The variables that it depends on. Each is kept alive as a descendant.
  std::vector<const Node*> freeVariables{};
};

namespace {

using Node = Expr::Node;
using enum ElementType;

/// A sum of more terms counts as one. A few dozen additions that share their operands can have billions.
constexpr int kMostSummands = 256;

bool saturates(Op op) {
  return op == Op::Saturate || op == Op::SaturatingAdd || op == Op::SaturatingSum || op == Op::Overflowed;
}

int summandsOf(const Node& node) {
  if (node.op != Op::Add && node.op != Op::Subtract && node.op != Op::Negate && node.op != Op::Multiply) return 1;
  int summands = 0;
  for (const Expr& operand : node.operands) summands += isLongSum(operand) ? 1 : operand.node().summands;
  return summands;
}

std::shared_ptr<const Node> finish(Node node) {
  node.maySaturate = saturates(node.op) || std::ranges::any_of(node.operands, maySaturate);
  node.summands = summandsOf(node);
  node.hasLoads = node.op == Op::Load || std::ranges::any_of(node.operands, hasLoads);
  for (const Expr& operand : node.operands) {
    for (const Node* free : operand.node().freeVariables) appendOnce(node.freeVariables, free);
  }
  if (isReduction(node.op)) std::erase(node.freeVariables, &node.operands[1].node());
  auto shared = std::make_shared<Node>(std::move(node));
  if (shared->op == Op::Variable) shared->freeVariables.push_back(shared.get());
  return shared;
}

std::shared_ptr<const Node> literalNode(ElementType type, Number value, bool bare) {
  const Wide integer = isFloat(type) ? 0 : wideOf(value, type);
  return finish({.type = type, .range = {integer, integer}, .number = value, .bare = bare});
}

/// Gives a bare number its type.
Expr settled(const Expr& x, ElementType type) {
  if (!x.node().bare) return x;
  if (isInteger(type) && isFloat(x.type())) fail("this needs floats, not {} values", nameOf(type));
  return literal(type, convert(x.number(), isFloat(x.type()) ? Float64 : x.type(), type));
}

void unifyTypes(std::span<Expr> operands) {
  const auto typed = std::ranges::find_if(operands, [](const Expr& x) { return !x.node().bare; });
  const auto real = std::ranges::find_if(operands, [](const Expr& x) { return isFloat(x.type()); });
  const ElementType type = (typed != operands.end() ? *typed : real != operands.end() ? *real : operands[0]).type();
  for (Expr& operand : operands) {
    operand = settled(operand, type);
    if (operand.type() != type) fail("{} and {} values cannot be combined", nameOf(type), nameOf(operand.type()));
  }
}

/// Whether Min or Max of the two is always `winner`, and `loser` has nothing to report. A float may be a NaN, which
/// beats everything.
bool alwaysWins(Op op, const Expr& winner, const Expr& loser) {
  if (isFloat(winner.type())) return loser.isLiteral(op == Op::Min ? INFINITY : -INFINITY);
  if (maySaturate(loser)) return false;
  return op == Op::Min ? winner.range().high <= loser.range().low : winner.range().low >= loser.range().high;
}

/// The operand that the operation would give back unchanged, if there is one.
std::optional<Expr> passThrough(Op op, ElementType type, const std::vector<Expr>& operands) {
  const Expr& a = operands[0];
  const Expr& b = operands[operands.size() > 1 ? 1 : 0];
  const auto eitherBeside = [&](double neutral) {
    return b.isLiteral(neutral) ? a : a.isLiteral(neutral) ? std::optional(b) : std::nullopt;
  };
  const auto firstIf = [&](bool holds) { return holds ? std::optional(a) : std::nullopt; };
  switch (op) {
    case Op::Cast:
    case Op::BitCast:
    case Op::Saturate: return firstIf(a.type() == type);
    case Op::Add:
    case Op::SaturatingAdd:
    case Op::Or:
    case Op::Xor: return eitherBeside(0);
    case Op::Multiply: return eitherBeside(1);
    case Op::And: return eitherBeside(type == Bool ? 1 : -1);
    case Op::Subtract:
    case Op::Overflowed:
    case Op::ShiftLeft:
    case Op::ShiftRight: return firstIf(b.isLiteral(0));
    case Op::Divide: return firstIf(b.isLiteral(1));
    case Op::Remainder: return firstIf(isInteger(type) && a.range().within({0, b.range().low - 1}));
    case Op::Abs: return firstIf(isInteger(type) && a.range().low >= 0);
    case Op::Min:
    case Op::Max: return alwaysWins(op, b, a) ? b : firstIf(alwaysWins(op, a, b));
    case Op::Select:
      if (a.isLiteral() || b == operands[2]) return operands[a.isLiteral(0) ? 2 : 1];
      return std::nullopt;
    default: return std::nullopt;
  }
}

/// A cheaper operation that the operands' ranges allow, if there is one.
std::optional<Expr> weakened(Op op, ElementType type, const std::vector<Expr>& operands) {
  const Expr& a = operands[0];
  if (isFloat(a.type()) || isFloat(type)) return std::nullopt;
  const Interval& range = a.range();
  if (op == Op::Saturate && range.fits(type)) return cast(a, type);
  if (op == Op::Checked && range.within({0, operands[1].range().low - 1})) return cast(a, Int32);
  if (op == Op::SaturatingAdd) {
    const Interval& other = operands[1].range();
    if (Interval{range.low + other.low, range.high + other.high}.fits(type)) return a + operands[1];
  }
  const bool recast = op == Op::Cast && a.op() == Op::Cast && isInteger(a.operand(0).type());
  if (recast && a.operand(0).range().fits(a.type())) return cast(a.operand(0), type);
  return std::nullopt;
}

std::optional<Expr> folded(Op op, ElementType type, const std::vector<Expr>& operands) {
  std::vector<Number> numbers;
  for (const Expr& operand : operands) {
    if (!operand.isLiteral()) return std::nullopt;
    numbers.push_back(operand.number());
  }
  Status status = Status::Done;
  const Number result = evaluate(op, type, operands[0].type(), numbers, status);
  // What would be reported stays for the run to report.
  return status == Status::Done ? std::optional(literal(type, result)) : std::nullopt;
}

/// Whether a Select's operands are (x < 0, -x, x), which is how a backend spells an integer's Abs.
bool spellsMagnitude(const std::vector<Expr>& operands) {
  const Expr& test = operands[0];
  return test.op() == Op::Less && test.operand(0) == operands[2] && test.operand(1).isLiteral(0) &&
         operands[1].op() == Op::Negate && operands[1].operand(0) == operands[2];
}

Interval rangeOf(Op op, ElementType type, const std::vector<Expr>& operands) {
  if (isFloat(type)) return {};
  if (op == Op::Select && spellsMagnitude(operands)) return rangeOf(Op::Abs, type, {operands[2]});
  const bool mayBeEmpty = isReduction(op) && !operands[1].operands().empty();
  if (isFloat(operands[0].type()) || (mayBeEmpty && op != Op::Sum)) return Interval::of(type);
  std::vector<Interval> ranges;
  ranges.reserve(operands.size());
  for (const Expr& operand : operands) ranges.push_back(operand.range());
  return evaluateRange(op, type, ranges);
}

Expr make(Op op, ElementType type, std::vector<Expr> operands) {
  if (!isReduction(op)) {
    for (const auto simplification : {folded, passThrough, weakened}) {
      if (std::optional<Expr> simpler = simplification(op, type, operands)) return *simpler;
    }
  }
  const Interval range = rangeOf(op, type, operands);
  const bool reports = saturates(op) || std::ranges::any_of(operands, maySaturate);
  const bool isKnown = isInteger(type) && range.low == range.high;
  const bool checks =
      op == Op::Checked || std::ranges::any_of(operands, [](const Expr& x) { return x.node().onlyChecks; });
  if (isKnown && !reports && !checks) return literal(type, wrappedTo(type, range.low));
  return Expr(finish(
      {.op = op, .type = type, .operands = std::move(operands), .range = range, .onlyChecks = isKnown && checks}));
}

Expr typed(const Expr& x) { return settled(x, x.type()); }

}  // namespace

Expr::Expr(double value) : node_(literalNode(Float32, {.real = value}, true)) {}
Expr::Expr(int64_t value)
    : node_(literalNode(Interval{value, value}.fits(Int32) ? Int32 : Int64, {.integer = value}, true)) {}

Op Expr::op() const { return node_->op; }
ElementType Expr::type() const { return node_->type; }
const std::vector<Expr>& Expr::operands() const { return node_->operands; }
const Interval& Expr::range() const { return node_->range; }
Number Expr::number() const { return node_->number; }
const Value& Expr::source() const { return node_->source; }
bool Expr::dependsOn(const Expr& variable) const { return contains(node_->freeVariables, variable.node_.get()); }
bool Expr::dependsOnlyOn(std::span<const Expr> variables) const {
  return std::ranges::all_of(node_->freeVariables, [&](const Node* free) {
    return std::ranges::any_of(variables, [&](const Expr& variable) { return variable.node_.get() == free; });
  });
}

bool Expr::isClosed() const { return node_->freeVariables.empty(); }
bool hasLoads(const Expr& expr) { return expr.node().hasLoads; }
bool maySaturate(const Expr& expr) { return expr.node().maySaturate; }
bool isLongSum(const Expr& expr) { return expr.node().summands > kMostSummands; }

Expr literal(ElementType type, Number value) { return Expr(literalNode(type, value, false)); }

Expr literal(ElementType type, const Expr& value) {
  ensure(value.isLiteral(), "not a number");
  return literal(type, convert(value.number(), isFloat(value.type()) ? Float64 : value.type(), type));
}

Expr variable(int64_t bound, const Expr& tripCount) {
  ensure(bound > 0, "a variable needs an iteration to take");
  Node node{.op = Op::Variable, .range = {0, bound - 1}};
  const Expr clamped = clamp(settled(tripCount, Int32), 0, bound);
  if (!clamped.isLiteral(static_cast<double>(bound))) node.operands = {clamped};
  return Expr(finish(std::move(node)));
}

Expr variable(const Extent& extent) { return variable(extent.bound(), lengthOf(extent)); }

Indices variablesFor(const Shape& shape) {
  Indices indices;
  for (const Extent& extent : shape) {
    indices.push_back(extent.bound() == 0 || extent == Extent(1) ? literal(Int32, 0) : variable(extent));
  }
  return indices;
}

Expr lengthOf(const Extent& extent) {
  return extent.isFixed() ? literal(Int32, extent.bound()) : clamp(load(extent.length(), 0), 0, extent.bound());
}

Expr load(const Value& source, const Expr& address) {
  const Expr canonical = Linear::of(settled(address, Int32)).toExpr();
  // No index of an empty tensor is in range.
  if (source.count() == 0) return cast(checkedIndex(0, 0), source.type());
  ensure(canonical.range().within({0, source.count() - 1}), "a load may leave its tensor");
  if (source.isConstant() && canonical.isLiteral()) {
    return literal(source.type(), source.constant().at(canonical.number().integer));
  }
  if (source.uniformValue() && Linear::of(canonical).isAffine()) return literal(source.type(), *source.uniformValue());
  return Expr(finish(
      {.op = Op::Load, .type = source.type(), .operands = {canonical}, .range = source.range(), .source = source}));
}

Expr checkedIndex(const Expr& index, const Expr& limit) {
  if (isFloat(index.type())) fail("an index must be an integer, not {}", nameOf(index.type()));
  return make(Op::Checked, Int32, {typed(index), settled(limit, Int32)});
}

Expr apply(Op op, std::vector<Expr> operands) {
  if (op == Op::ShiftLeft || op == Op::ShiftRight) {
    operands = {typed(operands[0]), cast(operands[1], Int32)};
  } else if (isReduction(op) || op == Op::Overflowed) {
    operands[0] = typed(operands[0]);
  } else {
    if (op == Op::Select && operands[0].type() != Bool)
      fail("a condition must be a bool, not {}", nameOf(operands[0].type()));
    unifyTypes(std::span(operands).subspan(op == Op::Select ? 1 : 0));
  }
  const ElementType operandType = operands[op == Op::Select ? 1 : 0].type();
  if (!isDefinedFor(op, operandType)) fail("{} is not defined for {} values", nameOf(op), nameOf(operandType));
  if (op == Op::Ldexp) return make(op, Float32, std::move(operands));
  return make(op, isComparison(op) ? Bool : op == Op::LeadingZeros ? Int32 : operandType, std::move(operands));
}

Expr withOperands(const Expr& expr, std::vector<Expr> operands) {
  if (operands == expr.operands()) return expr;
  if (expr.op() == Op::Load) return load(expr.source(), operands[0]);
  if (expr.op() == Op::Variable) return variable(expr.tripCount(), operands[0]);
  return make(expr.op(), expr.type(), std::move(operands));
}

Expr cast(const Expr& x, ElementType type) { return x.node().bare ? literal(type, x) : make(Op::Cast, type, {x}); }

Expr bitCast(const Expr& x, ElementType type) {
  ensure(bytesOf(x.type()) == bytesOf(type), "a bit cast keeps the size");
  return make(Op::BitCast, type, {x.op() == Op::BitCast ? x.operand(0) : typed(x)});
}

Expr saturate(const Expr& x, ElementType type) { return make(Op::Saturate, type, {typed(x)}); }

Expr reduce(Op reduction, const Shape& shape, const std::function<Expr(const Indices&)>& body) {
  const Indices indices = variablesFor(shape);
  Expr result = typed(body(indices));
  if (contains(boundsOf(shape), 0)) return literal(result.type(), identityOf(reduction, result.type()));
  for (auto index = indices.rbegin(); index != indices.rend(); ++index) {
    if (!index->isLiteral()) result = apply(reduction, {result, *index});
  }
  return result;
}

Expr reduce(Op reduction, const Extent& extent, const std::function<Expr(const Expr&)>& body) {
  return reduce(reduction, Shape{extent}, [&](const Indices& indices) { return body(indices[0]); });
}

}  // namespace onnx2rv::ir
