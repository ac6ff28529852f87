// The model of a core that cycles are estimated by: it issues one instruction a cycle, in order, and memory never
// makes it wait. docs/cycles.md states the model, and compares it with llvm-mca's.
#pragma once

#include "backend/machine/decoder.h"

namespace onnx2rv::backend {

/// Lost after a taken branch, a jump, a call or a return.
constexpr int kTakenBranchCycles = 2;

class Pipeline {
 public:
  explicit Pipeline(const Isa& isa) : vectorBytes_(isa.vectorBytes()) {}

  void issue(const BareInstruction& instruction);
  void takeBranch() { cycle_ += kTakenBranchCycles; }
  /// When the next instruction could issue.
  int64_t cycle() const { return cycle_; }

 private:
  /// For how many cycles it keeps the next instruction back.
  int64_t passesOf(const BareInstruction& instruction) const;

  int64_t vectorBytes_;
  int64_t cycle_ = 0;
  /// A group of vector registers goes by its first.
  std::array<int64_t, kPhysicalRegisters> readyAt_{};
  VectorSetting setting_{1, 0};
};

}  // namespace onnx2rv::backend
