// How much of the arena lies idle during each instruction, as far as that can be told before any kernel is written.
#pragma once

#include <unordered_map>

#include "ir/function.h"

namespace onnx2rv::ir {

struct IdleRam {
  /// These bytes lie between the tensors that are alive and the function's peak. They may be below 0 for a layer
  /// whose result must overlap its input to stay under the peak.
  int64_t bytes = 0;
  /// That overlap frees this many more.
  int64_t overlapBytes = 0;
};

/// The map is keyed by the instruction's result.
std::unordered_map<Value, IdleRam> idleRamOf(const Function& function);

}  // namespace onnx2rv::ir
