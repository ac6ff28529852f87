#include "ir/split/harts.h"

namespace onnx2rv::ir {

double estimateInstructions(const Instruction& instruction) {
  if (const auto* compute = std::get_if<Compute>(&instruction.operation)) return estimateInstructions(*compute);
  return estimateInstructions(std::get<Contraction>(instruction.operation), instruction.result);
}

std::vector<Share> shareAmongHarts(const Instruction& instruction, Harts harts) {
  if (harts.count < 2 || harts.neededFor(estimateInstructions(instruction), harts.count) < 2) return {};
  return std::holds_alternative<Compute>(instruction.operation) ? shareNests(instruction, harts)
                                                                : shareContraction(instruction, harts);
}

}  // namespace onnx2rv::ir
