#include "ir/verifier.h"

#include <unordered_set>

#include "ir/error.h"
#include "ir/loop_tree.h"

namespace onnx2rv::ir {
namespace {

bool sameStorage(const Value& a, const Value& b) { return a.type() == b.type() && a.count() == b.count(); }

bool matches(const Value& value, const Port& port) {
  return value.type() == port.type && value.count() == elementCount(port.dims);
}

void verifyOperation(const Compute& compute, const Value& result) {
  ensure(!compute.initial || sameStorage(compute.initial, result), "the initial contents do not fit the result");
  for (const Nest& nest : compute.nests) {
    ensure(nest.value.type() == result.type(), "a nest stores the wrong type");
    ensure(nest.address.range().within({0, result.count() - 1}), "a store may leave its tensor");
    for (const Expr& axis : nest.axes) ensure(axis.op() == Op::Variable, "an axis is not a variable");
    for (const Expr& node : nodesOf(nest.roots())) {
      ensure(nest.ordered || node.op() != Op::Load || node.source() != result, "an unordered nest reads its result");
    }
    loopTreeOf(nest, result);  // finds unbound variables
  }
}

void verifyOperation(const Contraction& operation, const Value& result) {
  ensure(operation.input.rank() == 4 && result.rank() == 4 && operation.weights.rank() == 3,
         "a contraction has an operand of the wrong rank");
  const int64_t images = operation.input.dim(0);
  const int64_t channels = operation.input.dim(3);
  const int64_t taps = operation.rows.size * operation.columns.size;
  ensure(channels % operation.groups == 0 && operation.outputs() % operation.groups == 0 &&
             operation.terms() == taps * (channels / operation.groups) && result.dim(0) == images &&
             result.dim(3) == operation.outputs() &&
             (operation.weights.dim(0) == 1 || operation.weights.dim(0) == images),
         "the shapes of a contraction disagree");
  const bool allIntegers =
      isInteger(operation.input.type()) && isInteger(operation.weights.type()) && isInteger(result.type());
  ensure(operation.quantization ? allIntegers && !operation.bias && !operation.residual
                                : operation.input.type() == result.type() && operation.weights.type() == result.type(),
         "the types of a contraction disagree");
  ensure(!operation.bias || (operation.bias.isConstant() && operation.bias.count() == operation.outputs()),
         "a bias is a constant with one element for each output");
  ensure(!operation.residual || sameStorage(operation.residual, result), "a residual does not fit the result");
  const WindowAxis& rows = operation.rows;
  ensure(!operation.lengths.rows || rows.padding == 0, "rows of a run-time length are padded");
  ensure(!(operation.lengths.terms || operation.lengths.outputs) || (taps == 1 && operation.groups == 1),
         "only a matrix product has a run-time number of terms or outputs");
}

void verifyTerminator(const Terminator& terminator, const Function& function) {
  for (const BlockId successor : successorsOf(terminator)) {
    ensure(successor > 0 && successor < function.blocks.size(), "control passes to a block that cannot be entered");
  }
  if (const auto* jump = std::get_if<Jump>(&terminator)) {
    ensure(std::ranges::equal(jump->arguments, function.blocks[jump->target].parameters, sameStorage),
           "a jump's arguments do not fit its target");
  } else if (const auto* branch = std::get_if<Branch>(&terminator)) {
    ensure(branch->condition.type() == ElementType::Bool && branch->condition.count() == 1, "a branch tests one bool");
    ensure(
        function.blocks[branch->whenTrue].parameters.empty() && function.blocks[branch->whenFalse].parameters.empty(),
        "a branch passes no arguments");
  } else if (const auto* exit = std::get_if<Return>(&terminator)) {
    ensure(exit->values.size() >= function.outputs.size() &&
               std::ranges::equal(std::span(exit->values).first(function.outputs.size()), function.outputs, matches),
           "the returned values do not fit the outputs");
  }
}

}  // namespace

void verify(const Function& function) {
  const std::span<const Value> parameters = function.blocks.at(0).parameters;
  ensure(parameters.size() == function.inputs.size() + function.dims.size() &&
             std::ranges::equal(parameters.first(function.inputs.size()), function.inputs, matches),
         "the entry block's parameters do not fit the inputs");
  const auto returns = [](const BasicBlock& block) { return std::holds_alternative<Return>(block.terminator); };
  ensure(std::ranges::count_if(function.blocks, returns) == 1, "exactly one block returns");

  std::unordered_set<Value> defined;
  const auto define = [&](const Value& value) {
    ensure(!value.isConstant() && defined.insert(value).second, "a value is defined twice");
  };
  const auto use = [&](const std::vector<Value>& operands) {
    for (const Value& operand : operands) {
      ensure(operand.isConstant() || defined.contains(operand), "a value is used before it is defined");
    }
  };
  for (const BasicBlock& block : function.blocks) {
    std::ranges::for_each(block.parameters, define);
    for (const Instruction& instruction : block.instructions) {
      try {
        use(operandsOf(instruction));
        std::visit([&](const auto& operation) { verifyOperation(operation, instruction.result); },
                   instruction.operation);
        define(instruction.result);
      } catch (const InternalError& error) {
        throw InternalError(fmt::format("{}: {}", describe(instruction.origins), error.what()));
      }
    }
    use(operandsOf(block.terminator));
    verifyTerminator(block.terminator, function);
  }
}

}  // namespace onnx2rv::ir
