#include <algorithm>
#include <unordered_set>

#include "ir/passes/passes.h"

namespace onnx2rv::ir {
namespace {

std::unordered_set<Value> neededValues(const Function& function) {
  std::unordered_map<Value, std::vector<Value>> madeFrom;
  std::vector<Value> pending;
  for (const BasicBlock& block : function.blocks) {
    for (const Instruction& instruction : block.instructions) madeFrom[instruction.result] = operandsOf(instruction);
    if (const auto* jump = std::get_if<Jump>(&block.terminator)) {
      const std::vector<Value>& parameters = function.blocks[jump->target].parameters;
      for (size_t index = 0; index < parameters.size(); ++index) {
        madeFrom[parameters[index]].push_back(jump->arguments[index]);
      }
    } else {
      std::ranges::copy(operandsOf(block.terminator), std::back_inserter(pending));
    }
  }
  std::unordered_set<Value> needed;
  while (!pending.empty()) {
    const Value value = pending.back();
    pending.pop_back();
    if (needed.insert(value).second) std::ranges::copy(madeFrom[value], std::back_inserter(pending));
  }
  return needed;
}

}  // namespace

Function removeDeadCode(Function function) {
  const std::unordered_set<Value> needed = neededValues(function);
  for (BasicBlock& block : function.blocks) {
    std::erase_if(block.instructions,
                  [&](const Instruction& instruction) { return !needed.contains(instruction.result); });
    if (auto* jump = std::get_if<Jump>(&block.terminator)) {
      std::vector<Value> arguments;
      for (size_t index = 0; index < jump->arguments.size(); ++index) {
        if (needed.contains(function.blocks[jump->target].parameters[index]))
          arguments.push_back(jump->arguments[index]);
      }
      jump->arguments = std::move(arguments);
    }
  }
  // The entry block's parameters are the model's inputs, and stay whether they are read or not.
  for (BasicBlock& block : std::span(function.blocks).subspan(1)) {
    std::erase_if(block.parameters, [&](const Value& parameter) { return !needed.contains(parameter); });
  }
  return function;
}

}  // namespace onnx2rv::ir
