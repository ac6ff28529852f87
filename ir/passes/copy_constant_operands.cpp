// Kernels read a contraction's input, its residual and its lengths in the arena's encoding, which a constant is not in.
// Nor can a loop over images step through packed weights.
#include "ir/builder.h"
#include "ir/passes/passes.h"

namespace onnx2rv::ir {

Function copyConstantOperands(Function function) {
  for (BasicBlock& block : function.blocks) {
    std::vector<Instruction> instructions;
    for (Instruction& instruction : block.instructions) {
      if (auto* contraction = std::get_if<Contraction>(&instruction.operation)) {
        std::vector<Value*> operands = contraction->lengths.all();
        operands.push_back(&contraction->input);
        operands.push_back(&contraction->residual);
        if (contraction->lengths.any() && contraction->weights.dim(0) > 1) operands.push_back(&contraction->weights);
        for (Value* operand : operands) {
          if (!*operand || !operand->isConstant()) continue;
          const Value copy(operand->type(), operand->shape());
          instructions.push_back({copy, copyOf(*operand), instruction.origins});
          *operand = copy;
        }
      }
      instructions.push_back(std::move(instruction));
    }
    block.instructions = std::move(instructions);
  }
  return function;
}

}  // namespace onnx2rv::ir
