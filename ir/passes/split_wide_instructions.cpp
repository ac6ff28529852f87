// A concatenation of thousands of tensors would be one kernel with thousands of pointers, and each change to one of its
// operands would rewrite it whole. As a chain of updates in place it costs the same to run.
#include <algorithm>

#include "ir/passes/passes.h"

namespace onnx2rv::ir {
namespace {

/// A chain keeps the layout that it has, so this is well above the concatenations of image networks.
constexpr size_t kMostNests = 128;
constexpr size_t kNestsInLink = 32;

void appendAsChain(std::vector<Instruction>& instructions, const Instruction& whole) {
  const auto& compute = std::get<Compute>(whole.operation);
  Value sofar = compute.initial;
  for (std::span rest(compute.nests); !rest.empty();) {
    const std::span own = rest.first(std::min(rest.size(), kNestsInLink));
    rest = rest.subspan(own.size());
    Compute link{sofar, {own.begin(), own.end()}, compute.quantized};
    sofar = rest.empty() ? whole.result : whole.result.like(whole.result.shape());
    instructions.push_back({sofar, std::move(link), whole.origins});
  }
}

}  // namespace

Function splitWideInstructions(Function function) {
  for (BasicBlock& block : function.blocks) {
    std::vector<Instruction> instructions;
    for (Instruction& instruction : block.instructions) {
      const auto* compute = std::get_if<Compute>(&instruction.operation);
      if (compute != nullptr && compute->nests.size() > kMostNests &&
          std::ranges::none_of(compute->nests, &Nest::ordered)) {
        appendAsChain(instructions, instruction);
      } else {
        instructions.push_back(std::move(instruction));
      }
    }
    block.instructions = std::move(instructions);
  }
  return function;
}

}  // namespace onnx2rv::ir
