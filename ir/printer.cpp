#include "ir/printer.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <cctype>

#include "ir/linear.h"

namespace onnx2rv::ir {
namespace {

std::string textOf(Number number, ElementType type) {
  if (type == ElementType::Float32) return fmt::format("{}", static_cast<float>(number.real));
  return isFloat(type) ? fmt::format("{}", number.real) : fmt::format("{}", wideOf(number, type));
}

std::string typeOf(const Value& value) { return fmt::format("{}{}", nameOf(value.type()), toString(value.bounds())); }

/// Numbers values as it meets them: %0, %1, ... and constants @0, @1, ...
class ValueNames {
 public:
  std::string operator()(const Value& value) {
    const auto [entry, isNew] = names_.try_emplace(value);
    if (isNew && value.isConstant()) constants_.push_back(value);
    if (isNew)
      entry->second = value.isConstant() ? fmt::format("@{}", constants_.size() - 1) : fmt::format("%{}", count_++);
    return entry->second;
  }

  std::string list(const std::vector<Value>& values, bool withTypes = false) {
    std::vector<std::string> parts;
    parts.reserve(values.size());
    for (const Value& value : values) parts.push_back((*this)(value) + (withTypes ? ": " + typeOf(value) : ""));
    return fmt::format("{}", fmt::join(parts, ", "));
  }

  std::string declareConstants() {
    constexpr int64_t kShown = 6;
    std::string text;
    for (const Value& value : constants_) {
      const Tensor tensor = value.constant();
      std::vector<std::string> elements;
      for (int64_t index = 0; index < std::min(tensor.count(), kShown); ++index) {
        elements.push_back(textOf(tensor.at(index), tensor.type()));
      }
      if (tensor.count() > kShown) elements.emplace_back("...");
      text += fmt::format("constant {}: {} = {{{}}}\n", names_[value], typeOf(value), fmt::join(elements, ", "));
    }
    return text;
  }

 private:
  std::unordered_map<Value, std::string> names_;
  std::vector<Value> constants_;
  int count_ = 0;
};

/// Prints a nest on one line, with a `where` line for each node that is used more than once.
class NestPrinter {
 public:
  NestPrinter(const Nest& nest, ValueNames& values) : nest_(nest), values_(values) {
    for (const Expr& node : nodesOf(nest.roots())) {
      for (const Expr& operand : node.operands()) ++uses_[operand];
    }
  }

  std::string print() {
    std::vector<std::string> axes;
    for (const Expr& axis : nest_.axes) axes.push_back(bind(axis));
    const std::string loops =
        axes.empty() ? "" : fmt::format("for {}{}: ", nest_.ordered ? "ordered " : "", fmt::join(axes, ", "));
    const std::string target = address(nest_.address);
    const std::string value = text(nest_.value);
    return fmt::format("    {}[{}] = {}\n{}", loops, target, value, shared_);
  }

 private:
  std::string bind(const Expr& variable) {
    const std::string turns =
        variable.operands().empty() ? std::to_string(variable.turns()) : text(variable.operand(0));
    names_[variable] = fmt::format("i{}", variables_++);
    return fmt::format("{} < {}", names_[variable], turns);
  }

  std::string address(const Expr& expr) {
    const Linear linear = Linear::of(expr);
    std::vector<std::string> parts;
    for (const auto& [factor, stride] : linear.terms) {
      parts.push_back(stride == 1 ? text(factor) : fmt::format("{}*{}", stride, text(factor)));
    }
    if (linear.offset != 0 || parts.empty()) parts.push_back(std::to_string(linear.offset));
    return fmt::format("{}", fmt::join(parts, " + "));
  }

  std::string text(const Expr& expr) {
    if (const auto name = names_.find(expr); name != names_.end()) return name->second;
    if (expr.isLiteral()) return textOf(expr.number(), expr.type());
    std::string full = spell(expr);
    const bool isPlainLoad = expr.op() == Op::Load && Linear::of(expr.operand(0)).isAffine();
    if (uses_[expr] < 2 || isPlainLoad) return full;
    names_[expr] = fmt::format("t{}", temporaries_++);
    shared_ += fmt::format("      where {} = {}\n", names_[expr], full);
    return names_[expr];
  }

  std::string spell(const Expr& expr) {
    if (expr.op() == Op::Load) {
      const std::string source = values_(expr.source());
      return fmt::format("{}[{}]", source, address(expr.operand(0)));
    }
    const std::string_view name = nameOf(expr.op());
    if (isReduction(expr.op())) {
      const std::string loop = bind(expr.operand(1));
      return fmt::format("{}({}: {})", name, loop, text(expr.operand(0)));
    }
    std::vector<std::string> operands;
    for (const Expr& operand : expr.operands()) operands.push_back(text(operand));
    if (std::isalpha(name[0]) == 0) return fmt::format("({} {} {})", operands[0], name, operands[1]);
    const bool converts = expr.op() == Op::Cast || expr.op() == Op::BitCast || expr.op() == Op::Saturate;
    if (converts) operands.emplace_back(nameOf(expr.type()));
    return fmt::format("{}({})", name, fmt::join(operands, ", "));
  }

  const Nest& nest_;
  ValueNames& values_;
  std::unordered_map<Expr, int> uses_;
  std::unordered_map<Expr, std::string> names_;
  std::string shared_;
  int variables_ = 0;
  int temporaries_ = 0;
};

std::string heading(const Compute& compute, ValueNames& names) {
  return compute.initial ? "update " + names(compute.initial) : "compute";
}

std::string heading(const Contraction& operation, ValueNames& names) {
  const WindowAxis& rows = operation.rows;
  const WindowAxis& columns = operation.columns;
  std::string text = "contract " + names.list({operation.input, operation.weights}, true);
  const auto show = [&](std::string_view what, int64_t WindowAxis::*field) {
    const int64_t usual = WindowAxis{}.*field;
    if (rows.*field != usual || columns.*field != usual)
      text += fmt::format(" {} {}x{}", what, rows.*field, columns.*field);
  };
  if (operation.outputsLast) text += " outputs_last";
  show("window", &WindowAxis::size);
  show("stride", &WindowAxis::stride);
  show("dilation", &WindowAxis::dilation);
  show("padding", &WindowAxis::padding);
  if (operation.groups != 1) text += fmt::format(" groups {}", operation.groups);
  if (const std::optional<Quantization>& quantization = operation.quantization) {
    text += fmt::format(" zeros {},{}", quantization->inputZero, quantization->weightZero);
    if (!quantization->multipliers.empty()) text += fmt::format(" requantize_to_zero {}", quantization->outputZero);
  }
  const auto& [images, rowCount, terms, outputs] = operation.lengths;
  for (const auto& [what, length] :
       {std::pair("images", images), {"rows", rowCount}, {"terms", terms}, {"outputs", outputs}}) {
    if (length) text += fmt::format(" {} {}", what, names(length));
  }
  if (operation.bias) text += " bias " + names(operation.bias);
  if (operation.residual) text += " residual " + names(operation.residual);
  if (operation.clamps()) text += fmt::format(" clamp {}..{}", operation.low, operation.high);
  return text;
}

std::string textOf(const Instruction& instruction, ValueNames& names) {
  const std::string result = names.list({instruction.result}, true);
  const std::string what =
      std::visit([&](const auto& operation) { return heading(operation, names); }, instruction.operation);
  std::string text = fmt::format("  {} = {}  # {}\n", result, what, describe(instruction.origins));
  if (const auto* compute = std::get_if<Compute>(&instruction.operation)) {
    for (const Nest& nest : compute->nests) text += NestPrinter(nest, names).print();
  }
  return text;
}

std::string textOf(const Terminator& terminator, ValueNames& names) {
  return std::visit(
      Overloaded{
          [](const Abort&) { return std::string("abort"); },
          [&](const Jump& jump) { return fmt::format("jump block{}({})", jump.target, names.list(jump.arguments)); },
          [&](const Branch& branch) {
            return fmt::format("branch {}, block{}, block{}", names(branch.condition), branch.whenTrue,
                               branch.whenFalse);
          },
          [&](const Return& exit) { return "return " + names.list(exit.values); },
      },
      terminator);
}

}  // namespace

std::string toText(const Function& function) {
  std::string header;
  const auto declare = [&](std::string_view role, const std::vector<Port>& ports) {
    for (const Port& port : ports) {
      header += fmt::format("{} \"{}\": {}{}\n", role, printable(port.name), nameOf(port.type), toString(port.dims));
    }
  };
  declare("input", function.inputs);
  for (const Dim& dim : function.dims) {
    header += fmt::format("dim \"{}\": {}..{}{}\n", printable(dim.name), dim.low, dim.high,
                          dim.next ? fmt::format(" <- returned value {}", *dim.next) : "");
  }
  declare("output", function.outputs);
  for (const StateLink& state : function.states) {
    header += fmt::format("state output {} -> input {}\n", state.output, state.input);
  }

  ValueNames names;
  std::string body;
  for (BlockId id = 0; id < function.blocks.size(); ++id) {
    const BasicBlock& block = function.blocks[id];
    body += fmt::format("\nblock{}({}):\n", id, names.list(block.parameters, true));
    for (const Instruction& instruction : block.instructions) body += textOf(instruction, names);
    body += fmt::format("  {}\n", textOf(block.terminator, names));
  }
  return header + names.declareConstants() + body;
}

}  // namespace onnx2rv::ir
