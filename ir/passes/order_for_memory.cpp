// Sethi and Ullman's order: of an instruction's operands, the one that needs most beyond its own result is made first.
// That is the best order for a tree. A graph may do better as it is, so the peaks are compared.
#include <algorithm>

#include "ir/memory/idle_ram.h"
#include "ir/passes/passes.h"

namespace onnx2rv::ir {
namespace {

/// Returns for each instruction the positions of those that must run before it, in the order in which to run them.
std::vector<std::vector<size_t>> predecessorsIn(const std::vector<Instruction>& instructions) {
  std::vector<std::vector<size_t>> predecessors(instructions.size());
  std::vector<int64_t> needs(instructions.size());
  std::unordered_map<Value, size_t> positions;
  std::unordered_map<Value, std::vector<size_t>> readers;
  for (size_t position = 0; position < instructions.size(); ++position) {
    const Instruction& instruction = instructions[position];
    std::vector<size_t>& own = predecessors[position];
    const std::vector<Value> operands = operandsOf(instruction);
    for (const Value& operand : operands) {
      if (positions.contains(operand)) own.push_back(positions.at(operand));
    }
    std::ranges::stable_sort(own, std::greater(),
                             [&](size_t other) { return needs[other] - instructions[other].result.bytes(); });
    int64_t held = 0;
    for (const size_t other : own) {
      needs[position] = std::max(needs[position], held + needs[other]);
      held += instructions[other].result.bytes();
    }
    needs[position] = std::max(needs[position], held + instruction.result.bytes());

    // An update that overtook a reader of the old contents would have to copy them.
    if (const auto* compute = std::get_if<Compute>(&instruction.operation); compute != nullptr && compute->initial)
      std::ranges::copy(readers[compute->initial], std::back_inserter(own));
    for (const Value& operand : operands) readers[operand].push_back(position);
    positions.emplace(instruction.result, position);
  }
  return predecessors;
}

std::vector<Instruction> inDepthFirstOrder(const std::vector<Instruction>& instructions) {
  const std::vector<std::vector<size_t>> predecessors = predecessorsIn(instructions);
  std::vector<bool> isLast(instructions.size(), true);
  for (const std::vector<size_t>& own : predecessors) {
    for (const size_t other : own) isLast[other] = false;
  }
  std::vector<Instruction> ordered;
  std::vector<bool> isMet(instructions.size());
  for (size_t last = 0; last < instructions.size(); ++last) {
    // A path has each instruction with the number of its predecessors that have been seen to.
    std::vector<std::pair<size_t, size_t>> path;
    if (isLast[last]) path.emplace_back(last, 0);
    while (!path.empty()) {
      auto& [position, seen] = path.back();
      if (seen == predecessors[position].size()) {
        ordered.push_back(instructions[position]);
        path.pop_back();
      } else if (const size_t next = predecessors[position][seen++]; !isMet[next]) {
        isMet[next] = true;
        path.emplace_back(next, 0);
      }
    }
  }
  return ordered;
}

}  // namespace

Function orderForMemory(Function function) {
  Function ordered = function;
  for (BasicBlock& block : ordered.blocks) block.instructions = inDepthFirstOrder(block.instructions);
  // The model's own order keeps small layers side by side for harts, and is given up only for a clear gain.
  const int64_t peak = peakOf(ramUseOf(function));
  return peakOf(ramUseOf(ordered)) < peak - peak / 16 ? std::move(ordered) : std::move(function);
}

}  // namespace onnx2rv::ir
