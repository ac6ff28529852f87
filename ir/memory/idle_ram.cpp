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

std::unordered_map<Value, RamUse> ramUseOf(const Function& function) {
  const Liveness liveness(function);
  const std::vector<int64_t> liveBytes = liveBytesByStep(liveness);
  std::unordered_map<Value, RamUse> uses;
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
      } else if (const auto& compute = std::get<Compute>(instruction.operation); compute.initial) {
        replaced = freedBy(compute.initial);
      } else if (compute.nests.size() == 1) {
        for (const Value& operand : operandsOf(instruction)) replaced = std::max(replaced, freedBy(operand));
      }
      uses[instruction.result] = {liveBytes[step], replaced, overlapped};
    }
  }
  return uses;
}

int64_t peakOf(const std::unordered_map<Value, RamUse>& uses) {
  int64_t peak = 0;
  for (const auto& [result, use] : uses) peak = std::max(peak, use.least());
  return peak;
}

std::unordered_map<Value, IdleRam> idleRamOf(const Function& function) {
  const std::unordered_map<Value, RamUse> uses = ramUseOf(function);
  const int64_t peak = peakOf(uses);
  std::unordered_map<Value, IdleRam> idle;
  for (const auto& [result, use] : uses) idle[result] = {peak - use.live + use.replaced, use.overlapped};
  return idle;
}

}  // namespace onnx2rv::ir
