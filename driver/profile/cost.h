// What a layer, or anything else, costs in one inference.
#pragma once

namespace onnx2rv::driver {

/// Means over the samples. What was not measured is 0.
struct Cost {
  double instructions = 0;
  double estimatedCycles = 0;
  /// The cycles by a board's own counter.
  double cycles = 0;
  /// These are among the estimated cycles.
  double stalls = 0;

  Cost& operator+=(const Cost& other) {
    instructions += other.instructions;
    estimatedCycles += other.estimatedCycles;
    cycles += other.cycles;
    stalls += other.stalls;
    return *this;
  }
  Cost operator*(double factor) const {
    return {instructions * factor, estimatedCycles * factor, cycles * factor, stalls * factor};
  }

  /// The best figure that there is for how long it takes.
  double time() const { return cycles > 0 ? cycles : estimatedCycles > 0 ? estimatedCycles : instructions; }
};

}  // namespace onnx2rv::driver
