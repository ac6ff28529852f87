#include "backend/machine/pipeline.h"

#include <algorithm>

namespace onnx2rv::backend {

int64_t Pipeline::passesOf(const BareInstruction& instruction) const {
  using enum Opcode;
  const Opcode opcode = instruction.opcode;
  const OpcodeFacts& facts = factsOf(opcode);
  if (!facts.isVector() || facts.form == Form::VectorSetting) return 1;
  if (const std::optional<int> registers = sizeAmong(Vmv1r, opcode)) return *registers;
  if (opcode == VmvXS || opcode == VmvSX || opcode == VfmvFS || opcode == VfmvSF) return 1;

  const int64_t mostLanes = (vectorBytes_ << (setting_.groupLog2 + 3)) / 8 / setting_.elementBytes;
  int64_t elementBytes = setting_.elementBytes;
  if (facts.loads() || facts.stores()) {
    const bool scattered = static_cast<bool>(instruction.sources[facts.loads() ? 1 : 2]);
    if (scattered) return std::max<int64_t>(setting_.length > 0 ? setting_.length : mostLanes, 1);
    elementBytes = sizeAmong(facts.loads() ? Vle8 : Vse8, opcode).value_or(setting_.elementBytes);
  } else if (facts.sizing == Sizing::Own) {
    return 1;
  } else if (facts.sizing == Sizing::Widening || facts.sizing == Sizing::Narrowing) {
    elementBytes *= 2;
  }
  return std::max<int64_t>(mostLanes * elementBytes / std::max<int64_t>(vectorBytes_, 1), 1);
}

void Pipeline::issue(const BareInstruction& instruction) {
  const OpcodeFacts& facts = factsOf(instruction.opcode);
  for (const Reg source : instruction.sources) {
    if (source) cycle_ = std::max(cycle_, readyAt_[source.id]);
  }
  const Core::Timing& timing = core_.timings[facts.kind];
  const int64_t passes = passesOf(instruction);
  // A reader of a group can start when its first register is ready, but a mask or a sum comes after the last.
  const int64_t latency = timing.latency + (facts.sizing == Sizing::OfSource ? passes - 1 : 0);
  if (instruction.result && instruction.result != kZero) readyAt_[instruction.result.id] = cycle_ + latency;
  cycle_ += passes * timing.cycles;
  if (facts.form == Form::VectorSetting) setting_ = VectorSetting::unpack(instruction.immediate);
}

}  // namespace onnx2rv::backend
