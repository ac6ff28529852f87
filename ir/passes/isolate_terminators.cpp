// A terminator works on places in the arena. So it needs a copy of a constant or an input that is returned, of a
// constant condition, and of a parameter that a jump passes to its own block in another position.
#include <unordered_set>

#include "ir/builder.h"
#include "ir/passes/passes.h"

namespace onnx2rv::ir {

Function isolateTerminators(Function function) {
  const std::unordered_set<Value> inputs(function.blocks[0].parameters.begin(), function.blocks[0].parameters.end());
  for (BasicBlock& block : function.blocks) {
    const auto isolate = [&](Value& value, const Origin& origin) {
      const Value copy = value.like(shapeOf(value.bounds()));
      block.instructions.push_back({copy, copyOf(value), {origin}});
      value = copy;
    };
    if (auto* exit = std::get_if<Return>(&block.terminator)) {
      for (size_t index = 0; index < exit->values.size(); ++index) {
        Value& value = exit->values[index];
        const std::string name = index < function.outputs.size() ? function.outputs[index].name : "length";
        if (value.isConstant() || inputs.contains(value)) isolate(value, {"Output", name});
      }
    } else if (auto* branch = std::get_if<Branch>(&block.terminator)) {
      if (branch->condition.isConstant()) isolate(branch->condition, {"Branch", "condition"});
    } else if (auto* jump = std::get_if<Jump>(&block.terminator)) {
      const std::vector<Value>& parameters = function.blocks[jump->target].parameters;
      const std::unordered_set<Value> targets(parameters.begin(), parameters.end());
      for (size_t index = 0; index < parameters.size(); ++index) {
        Value& value = jump->arguments[index];
        if (value != parameters[index] && targets.contains(value)) isolate(value, {"Jump", "argument"});
      }
    }
  }
  return function;
}

}  // namespace onnx2rv::ir
