#include "ir/memory/idle_ram.h"

#include <numeric>

#include "ir/memory/liveness.h"

namespace onnx2rv::ir {
namespace {

std::vector<int64_t> liveBytesByStep(const Liveness& liveness) {
  std::vector<int64_t> bytes(liveness.steps.back().back() + 2);
  for (const auto& [value, lifetime] : liveness.lifetimes) {
    bytes[lifetime.firstStep()] += value.bytes();
    if (lifetime.lastStep() + 1 < std::ssize(bytes)) bytes[lifetime.lastStep() + 1] -= value.bytes();
  }
  std::partial_sum(bytes.begin(), bytes.end(), bytes.begin());
  return bytes;
}

}  // namespace

std::unordered_map<Value, IdleRam> idleRamOf(const Function& function) {
  const Liveness liveness(function);
  const std::vector<int64_t> liveBytes = liveBytesByStep(liveness);
  std::unordered_map<Value, IdleRam> idle;
  int64_t peak = 0;
  for (BlockId id = 0; id < function.blocks.size(); ++id) {
    for (size_t position = 0; position < function.blocks[id].instructions.size(); ++position) {
      const Instruction& instruction = function.blocks[id].instructions[position];
      const int64_t step = liveness.stepOf(id, position);
      const auto freedBy = [&](const Value& operand) {
        const bool dies = operand && !operand.isConstant() && liveness.lifetimes.at(operand).lastStep() == step;
        return dies ? std::min(operand.bytes(), instruction.result.bytes()) : 0;
      };
      int64_t replaced = 0;
      int64_t overlapped = 0;
      if (const auto* contraction = std::get_if<Contraction>(&instruction.operation)) {
        replaced = freedBy(contraction->residual);
        overlapped = replaced > 0 ? 0 : freedBy(contraction->input);
      } else {
        for (const Value& operand : operandsOf(instruction)) replaced = std::max(replaced, freedBy(operand));
      }
      idle[instruction.result] = {replaced - liveBytes[step], overlapped};
      peak = std::max(peak, liveBytes[step] - replaced - overlapped);
    }
  }
  for (auto& [result, each] : idle) each.bytes += peak;
  return idle;
}

}  // namespace onnx2rv::ir
