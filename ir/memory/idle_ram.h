// How much of the arena is in use or idle during each instruction, as far as that can be told before any kernel is
// written.
#pragma once

#include <unordered_map>

#include "ir/function.h"

namespace onnx2rv::ir {

struct RamUse {
  /// These are the bytes of all the tensors that are alive during an instruction.
  int64_t live = 0;
  /// Its result takes the place of this many, or else may overlap this many of a contraction's input.
  int64_t replaced = 0;
  int64_t overlapped = 0;

  int64_t least() const { return live - replaced - overlapped; }
};

/// Both maps are keyed by the instruction's result.
std::unordered_map<Value, RamUse> ramUseOf(const Function& function);
int64_t peakOf(const std::unordered_map<Value, RamUse>& uses);

struct IdleRam {
  /// These bytes lie between the tensors that are alive and the function's peak. They may be below 0 for a layer
  /// whose result must overlap its input to stay under the peak.
  int64_t bytes = 0;
  /// That overlap frees this many more.
  int64_t overlapBytes = 0;
};

std::unordered_map<Value, IdleRam> idleRamOf(const Function& function);

}  // namespace onnx2rv::ir
