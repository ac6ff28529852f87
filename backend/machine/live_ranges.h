// Finds where each register holds a value that is still needed.
#pragma once

#include <vector>

#include "backend/machine/routine.h"

namespace onnx2rv::backend {

/// Instruction n of the routine reads at point 2n and writes at point 2n + 1.
struct Segment {
  int first;
  int last;
};

struct LiveRanges {
  explicit LiveRanges(const Routine& routine);

  /// The segments are indexed by register number, physical ones included. Each register's are sorted and apart.
  std::vector<std::vector<Segment>> segments;
  /// For each block, these are the virtual registers that are live as it is entered, and as it is left.
  std::vector<std::vector<Reg>> liveIn;
  std::vector<std::vector<Reg>> liveOut;
};

}  // namespace onnx2rv::backend
