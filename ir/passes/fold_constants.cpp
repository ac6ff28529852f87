#include "ir/encoded_folding.h"
#include "ir/interpreter.h"
#include "ir/linear.h"
#include "ir/passes/passes.h"

namespace onnx2rv::ir {
namespace {

/// The value that the instruction copies unchanged, or nothing.
Value copiedValue(const Instruction& instruction) {
  const auto* compute = std::get_if<Compute>(&instruction.operation);
  if (compute == nullptr || compute->nests.size() != 1) return {};
  const Nest& nest = compute->nests[0];
  const bool copies = nest.value.op() == Op::Load && nest.value.source().count() == instruction.result.count() &&
                      denseAxes(nest, instruction.result.count()) &&
                      Linear::of(nest.value.operand(0)) == Linear::of(nest.address);
  return copies ? nest.value.source() : Value();
}

}  // namespace

Function foldConstants(Function function) {
  Substitution substitute;
  for (BasicBlock& block : function.blocks) {
    std::vector<Instruction> kept;
    for (Instruction& original : block.instructions) {
      Instruction instruction = substitute(std::move(original));
      if (const Value source = copiedValue(instruction)) {
        substitute.add(instruction.result, source);
      } else if (const Value encoded = foldEncoded(instruction)) {
        substitute.add(instruction.result, encoded);
      } else if (const std::optional<Tensor> constant = evaluateConstant(instruction)) {
        substitute.add(instruction.result, Value(*constant));
      } else {
        kept.push_back(std::move(instruction));
      }
    }
    block.instructions = std::move(kept);
    block.terminator = substitute(std::move(block.terminator));
  }
  return function;
}

}  // namespace onnx2rv::ir
