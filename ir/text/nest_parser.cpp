// Expressions are built by the same functions that the importer uses, so they are checked and simplified alike. Each
// function here is named after the rule of docs/internals/ir.md that it reads.
#include "ir/text/nest_parser.h"

#include <algorithm>
#include <array>
#include <map>

#include "ir/linear.h"
#include "support/error.h"

namespace onnx2rv::ir {
namespace {

using enum ElementType;

/// This keeps the parser's own stack, and that of every pass after it, within bounds.
constexpr int kDeepestExpression = 2000;

struct InfixOperator {
  Op op;
  /// A higher one binds more tightly, as in C.
  int precedence;
};

/// An operator comes before those that begin like it and are shorter.
constexpr auto kInfixOperators = std::to_array<InfixOperator>({
    {Op::Multiply, 8},
    {Op::Divide, 8},
    {Op::Add, 7},
    {Op::Subtract, 7},
    {Op::ShiftLeft, 6},
    {Op::ShiftRight, 6},
    {Op::LessEqual, 5},
    {Op::Less, 5},
    {Op::Equal, 4},
    {Op::NotEqual, 4},
    {Op::And, 3},
    {Op::Xor, 2},
    {Op::Or, 1},
});

/// An expression, or the spelling of a number that has yet to learn its type from its place.
struct Operand {
  Expr expr;
  std::string_view number{};

  Expr typed(std::optional<ElementType> implied = {}) const {
    if (expr) return expr;
    const bool isWhole = number.find_first_of(".en") == std::string_view::npos;
    const ElementType type = implied.value_or(isWhole ? Int32 : Float32);
    return literal(type, parseNumber(number, type));
  }

  Expr asInt32() const {
    Expr result = typed(Int32);
    require(result.type() == Int32, "an address or a trip count is an int32, and this is {}", nameOf(result.type()));
    return result;
  }
};

Expr applied(Op op, const std::vector<Operand>& operands) {
  std::optional<ElementType> shared;
  for (size_t position = 0; position < operands.size(); ++position) {
    if (!fixedTypeOfOperand(op, position) && operands[position].expr) shared = operands[position].expr.type();
  }
  std::vector<Expr> typed;
  for (size_t position = 0; position < operands.size(); ++position) {
    const std::optional<ElementType> fixed = fixedTypeOfOperand(op, position);
    const ElementType type = typed.emplace_back(operands[position].typed(fixed ? fixed : shared)).type();
    if (fixed && type != fixed)
      fail("operand {} of {} must be {}, not {}", position + 1, nameOf(op), nameOf(*fixed), nameOf(type));
  }
  return op == Op::Checked ? checkedIndex(typed[0], typed[1]) : apply(op, std::move(typed));
}

class NestParser {
 public:
  NestParser(Scanner& scanner, const std::function<Value()>& parseValue) : scanner_(scanner), parseValue_(parseValue) {}

  Nest nest(ElementType type) {
    const size_t end = findDefinitions();
    Nest nest;
    nest.ordered = scanner_.accept("ordered");
    if (scanner_.accept("for")) {
      do {
        nest.axes.push_back(loop());
      } while (scanner_.accept(","));
      scanner_.expect(":");
    }
    nest.address = Linear::of(address()).toExpr();
    scanner_.expect("=");
    nest.value = wholeLine().typed(type);
    scanner_.moveTo(end);
    return nest;
  }

 private:
  /// A definition may use the variable of a reduction, so it is read where it is first used. This notes where each one
  /// is, and returns the end of the last.
  size_t findDefinitions() {
    const size_t start = scanner_.position();
    scanner_.skipLine();
    while (scanner_.accept("where")) {
      const std::string_view name = scanner_.word("a name");
      scanner_.expect("=");
      require(definitions_.emplace(name, scanner_.position()).second, "{} is defined twice", name);
      scanner_.skipLine();
    }
    const size_t end = scanner_.position();
    scanner_.moveTo(start);
    return end;
  }

  Operand wholeLine() {
    Operand operand = expression();
    if (!scanner_.atLineEnd()) scanner_.failExpecting("the end of the line");
    return operand;
  }

  Expr loop() {
    const std::string_view name = scanner_.word("the name of a loop's variable");
    scanner_.expect("<");
    const Expr tripCount = expression().asInt32();
    const bool isCounted = scanner_.accept("of");
    require(isCounted || tripCount.isLiteral(), "the loop of {} needs a bound; write `{} < COUNT of BOUND`", name,
            name);
    const int64_t bound = isCounted ? scanner_.number(Int32).integer : tripCount.number().integer;
    require(bound > 0, "the loop of {} must be able to run at least once", name);

    // Two reductions may run over one variable, and then share what depends on it.
    Expr& known = names_[name];
    const Expr fresh = variable(bound, tripCount);
    const bool isSame =
        known && known.op() == Op::Variable && known.tripCount() == bound &&
        known.operands().size() == fresh.operands().size() &&
        (fresh.operands().empty() || fresh.operand(0).isLiteral() || known.operands() == fresh.operands());
    if (!isSame) known = fresh;
    return known;
  }

  Expr address() {
    scanner_.expect("[");
    Expr result = expression().asInt32();
    scanner_.expect("]");
    return result;
  }

  Operand expression(int leastPrecedence = 0) {
    const int outerDepth = depth_;
    descend();
    Operand left = primary();
    while (true) {
      const auto* const infix = std::ranges::find_if(
          kInfixOperators, [&](const InfixOperator& each) { return scanner_.sees(nameOf(each.op)); });
      if (infix == kInfixOperators.end() || infix->precedence < leastPrecedence) break;
      scanner_.expect(nameOf(infix->op));
      descend();
      left = {applied(infix->op, {left, expression(infix->precedence + 1)})};
    }
    depth_ = outerDepth;
    return left;
  }

  void descend() {
    require(++depth_ <= kDeepestExpression, "an expression nests more than {} deep", kDeepestExpression);
  }

  Operand primary() {
    if (const std::string_view number = scanner_.acceptNumber(); !number.empty()) return {{}, number};
    if (scanner_.sees("%") || scanner_.sees("@")) return {element()};
    if (scanner_.accept("(")) {
      Operand inner = expression();
      scanner_.expect(")");
      return inner;
    }
    const std::string_view name = scanner_.word("an expression");
    if (!scanner_.accept("(")) return {named(name)};
    const Expr result = call(name);
    scanner_.expect(")");
    return {result};
  }

  /// The printer spells out a plain load each time that it is used, so equal ones become one node again.
  Expr element() {
    const Value source = parseValue_();
    const Expr at = address();
    const Interval range = Linear::of(at).toExpr().range();
    require(range.within({0, source.count() - 1}),
            "an address from {} to {} may leave its tensor of {} elements; bound it with `checked`", range.low,
            range.high, source.count());
    Expr loaded = load(source, at);
    if (loaded.op() != Op::Load || !Linear::of(loaded.operand(0)).isAffine()) return loaded;
    std::vector<Expr>& earlier = plainLoads_[source];
    const auto same = std::ranges::find_if(
        earlier, [&](const Expr& other) { return Linear::of(other.operand(0)) == Linear::of(loaded.operand(0)); });
    return same != earlier.end() ? *same : earlier.emplace_back(loaded);
  }

  Expr named(std::string_view name) {
    if (const auto known = names_.find(name); known != names_.end()) return known->second;
    // The definition is taken out first, so that one which uses itself ends here.
    const auto definition = definitions_.extract(name);
    require(!definition.empty(), "{} is no variable of a loop around it, and no `where` line defines it", name);
    const size_t use = scanner_.position();
    scanner_.moveTo(definition.mapped());
    const Expr defined = wholeLine().typed();
    scanner_.moveTo(use);
    return names_[name] = defined;
  }

  Expr call(std::string_view name) {
    if (const std::optional<ElementType> type = elementTypeNamed(name)) return literal(*type, scanner_.number(*type));
    const std::optional<Op> op = opNamed(name);
    require(op && operandCountOf(*op) > 0 && op != Op::Load, "there is no operation {}", name);
    if (isReduction(*op)) {
      const Expr variable = loop();
      scanner_.expect(":");
      return apply(*op, {expression().typed(), variable});
    }
    std::vector<Operand> operands{expression()};
    if (isConversion(*op)) return conversion(*op, operands[0].typed());
    while (operands.size() < operandCountOf(*op)) {
      scanner_.expect(",");
      operands.push_back(expression());
    }
    return applied(*op, operands);
  }

  Expr conversion(Op op, const Expr& operand) {
    scanner_.expect(",");
    const ElementType type = parseElementType(scanner_);
    if (op == Op::Cast) return cast(operand, type);
    if (op == Op::BitCast) return bitCast(operand, type);
    require(isInteger(operand.type()) && isInteger(type), "saturate is defined only for integers");
    return saturate(operand, type);
  }

  Scanner& scanner_;
  const std::function<Value()>& parseValue_;
  std::map<std::string_view, Expr> names_;
  /// This holds the position of each definition that has not been read yet.
  std::map<std::string_view, size_t> definitions_;
  std::unordered_map<Value, std::vector<Expr>> plainLoads_;
  int depth_ = 0;
};

}  // namespace

ElementType parseElementType(Scanner& scanner) {
  const std::string_view name = scanner.word("a type");
  const std::optional<ElementType> type = elementTypeNamed(name);
  require(type.has_value(), "there is no type {}; write one such as float32, int8 or bool", name);
  return *type;
}

Nest parseNest(Scanner& scanner, ElementType type, const std::function<Value()>& parseValue) {
  return NestParser(scanner, parseValue).nest(type);
}

}  // namespace onnx2rv::ir
