#include "ir/text/nest_printer.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include "ir/linear.h"

namespace onnx2rv::ir {
namespace {

class NestPrinter {
 public:
  NestPrinter(const Nest& nest, const std::function<std::string(const Value&)>& nameOfValue)
      : nest_(nest), nameOfValue_(nameOfValue) {
    for (const Expr& axis : nest.axes) countUsesInLoop(axis);
    countUsesInAddress(nest.address);
    countUses(nest.value);
  }

  std::string print() {
    std::vector<std::string> axes;
    axes.reserve(nest_.axes.size());
    for (const Expr& axis : nest_.axes) axes.push_back(loop(axis));
    std::string head;
    if (!axes.empty()) head = fmt::format("for {}: ", fmt::join(axes, ", "));
    if (nest_.ordered) head.insert(0, "ordered ");
    const std::string target = address(nest_.address);
    const std::string value = text(nest_.value, nest_.value.type());
    return fmt::format("    {}[{}] = {}\n{}", head, target, value, definitions_);
  }

 private:
  /// Uses are counted as the text shows them, so that the parser builds a nest with the same counts.
  void countUses(const Expr& expr) {
    if (expr.op() == Op::Variable || ++uses_[expr] > 1) return;
    if (expr.op() == Op::Load) return countUsesInAddress(expr.operand(0));
    if (isReduction(expr.op())) countUsesInLoop(expr.operand(1));
    for (const Expr& operand : expr.operands()) countUses(operand);
  }

  void countUsesInLoop(const Expr& variable) {
    for (const Expr& tripCount : variable.operands()) countUses(tripCount);
  }

  void countUsesInAddress(const Expr& expr) {
    for (const Linear::Term& term : Linear::of(expr).terms) countUses(term.factor);
  }

  std::string loop(const Expr& variable) {
    std::string tripCount = std::to_string(variable.tripCount());
    if (!variable.operands().empty())
      tripCount = fmt::format("{} of {}", text(variable.operand(0), ElementType::Int32), tripCount);
    if (!names_.contains(variable)) names_[variable] = fmt::format("i{}", variables_++);
    return fmt::format("{} < {}", names_[variable], tripCount);
  }

  std::string address(const Expr& expr) {
    const Linear linear = Linear::of(expr);
    std::vector<std::string> parts;
    for (const auto& [factor, stride] : linear.terms)
      parts.push_back(stride == 1 ? text(factor) : fmt::format("{}*{}", stride, text(factor)));
    if (linear.offset != 0 || parts.empty()) parts.push_back(std::to_string(linear.offset));
    return fmt::format("{}", fmt::join(parts, " + "));
  }

  /// A literal is a bare number where its place implies its type.
  std::string text(const Expr& expr, std::optional<ElementType> implied = {}) {
    if (const auto name = names_.find(expr); name != names_.end()) return name->second;
    if (expr.isLiteral()) {
      const std::string number = textOf(expr.number(), expr.type());
      return implied == expr.type() ? number : fmt::format("{}({})", nameOf(expr.type()), number);
    }
    if (expr.op() == Op::Variable) return "unbound";
    std::string whole = spell(expr);
    const bool isPlainLoad = expr.op() == Op::Load && Linear::of(expr.operand(0)).isAffine();
    if (uses_[expr] < 2 || isPlainLoad) return whole;
    names_[expr] = fmt::format("t{}", temporaries_++);
    definitions_ += fmt::format("      where {} = {}\n", names_[expr], whole);
    return names_[expr];
  }

  std::vector<std::string> operandsOf(const Expr& expr) {
    const std::vector<Expr>& operands = expr.operands();
    std::optional<ElementType> shared;
    for (size_t position = 0; position < operands.size(); ++position) {
      if (!fixedTypeOfOperand(expr.op(), position) && !operands[position].isLiteral())
        shared = operands[position].type();
    }
    std::vector<std::string> texts;
    for (size_t position = 0; position < operands.size(); ++position) {
      const std::optional<ElementType> fixed = fixedTypeOfOperand(expr.op(), position);
      texts.push_back(text(operands[position], fixed ? fixed : shared));
    }
    return texts;
  }

  std::string spell(const Expr& expr) {
    if (expr.op() == Op::Load) {
      const std::string source = nameOfValue_(expr.source());
      return fmt::format("{}[{}]", source, address(expr.operand(0)));
    }
    const std::string_view name = nameOf(expr.op());
    if (isReduction(expr.op())) {
      const std::string head = loop(expr.operand(1));
      return fmt::format("{}({}: {})", name, head, text(expr.operand(0)));
    }
    std::vector<std::string> operands = operandsOf(expr);
    const bool isInfix = std::isalpha(name[0]) == 0;
    if (isInfix) return fmt::format("({} {} {})", operands[0], name, operands[1]);
    if (isConversion(expr.op())) operands.emplace_back(nameOf(expr.type()));
    return fmt::format("{}({})", name, fmt::join(operands, ", "));
  }

  const Nest& nest_;
  const std::function<std::string(const Value&)>& nameOfValue_;
  std::unordered_map<Expr, int> uses_;
  std::unordered_map<Expr, std::string> names_;
  std::string definitions_;
  int variables_ = 0;
  int temporaries_ = 0;
};

}  // namespace

std::string textOf(Number number, ElementType type) {
  if (type == ElementType::Float32) return fmt::to_string(static_cast<float>(number.real));
  return isFloat(type) ? fmt::to_string(number.real) : fmt::format("{}", wideOf(number, type));
}

std::string textOf(const Nest& nest, const std::function<std::string(const Value&)>& nameOfValue) {
  return NestPrinter(nest, nameOfValue).print();
}

}  // namespace onnx2rv::ir
