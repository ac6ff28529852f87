// Choosing the integers of a tensor from the values that it takes on the calibration samples.
#pragma once

#include <vector>

#include "ir/extremes.h"
#include "ir/function.h"

namespace onnx2rv::ir {

/// How a tensor is rounded.
struct Rounding {
  Encoding encoding;
  /// The integers are clamped to this.
  Interval steps;
};

class RangeObserver {
 public:
  /// Keeps the extremes, and about `most` evenly spread values.
  void observe(const Tensor& tensor, int64_t most);

  bool sawOnlyFiniteValues() const { return isFinite_; }
  /// A tensor that was always zero, or never computed, has shown nothing of its scale.
  bool hasScale() const;
  const Extremes& extremes() const { return extremes_; }

  /// Clips where that lowers the squared error over all the samples, and then makes the range `headroom` times as wide.
  Rounding toInt8(double headroom) const;
  /// Is symmetric, with room for values twice as large as any that were seen.
  Rounding toInt16(int64_t mostSteps) const;

 private:
  struct Observation {
    Extremes extremes;
    std::vector<float> values;
    /// How many elements each of `values` stands for.
    double weight;
  };

  std::vector<Observation> observations_;
  Extremes extremes_;
  bool isFinite_ = true;
};

}  // namespace onnx2rv::ir
