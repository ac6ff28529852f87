// Choosing the int8 encoding of a tensor from the values that it takes on the calibration samples.
#pragma once

#include <vector>

#include "ir/function.h"

namespace onnx2rv::ir {

class RangeObserver {
 public:
  /// Keeps the extremes, and about `most` evenly spread values. Fails on one that is not finite.
  void observe(const Tensor& tensor, int64_t most);

  /// Leaves out samples whose peak is far above the others', and then clips where that lowers the squared error.
  Encoding encoding() const;

 private:
  struct Observation {
    double low;
    double high;
    std::vector<float> values;
    /// How many elements each of `values` stands for.
    double weight;
  };

  std::vector<Observation> observations_;
};

}  // namespace onnx2rv::ir
