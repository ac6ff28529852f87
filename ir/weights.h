// Loops over a contraction's constant weights, in the order in which they lie in memory.
#pragma once

#include <algorithm>

#include "ir/function.h"

namespace onnx2rv::ir {

/// Tells the output channel of one weight after another, without a division for each.
class OutputCursor {
 public:
  explicit OutputCursor(const Contraction& contraction)
      : outputs_(contraction.outputs()), run_(contraction.weightIndex(0, 1, 0)) {}

  int64_t next() {
    if (inRun_++ == run_) {
      inRun_ = 1;
      if (++output_ == outputs_) output_ = 0;
    }
    return output_;
  }

 private:
  int64_t outputs_;
  /// How many neighbouring weights belong to one output.
  int64_t run_;
  int64_t inRun_ = 0;
  int64_t output_ = 0;
};

inline double largestMagnitudeIn(const Tensor& tensor) {
  double largest = 0;
  for (int64_t index = 0, count = tensor.count(); index < count; ++index)
    largest = std::max(largest, std::abs(tensor.real(index)));
  return largest;
}

/// Returns the sum of the magnitudes of each output's weights, set after set.
inline std::vector<double> sumsOfMagnitudes(const Contraction& contraction) {
  const Tensor weights = contraction.weights.constant();
  const int64_t outputs = contraction.outputs();
  const int64_t reductionSize = contraction.reductionSize();
  std::vector<double> sums(weights.count() / reductionSize);
  OutputCursor output(contraction);
  for (int64_t first = 0; first < std::ssize(sums); first += outputs) {
    for (int64_t index = first * reductionSize; index < (first + outputs) * reductionSize; ++index)
      sums[first + output.next()] += std::abs(weights.real(index));
  }
  return sums;
}

/// Where a weight belongs. The channel is the input's.
struct WeightPlace {
  Expr set;
  Expr output;
  Expr channel;
};

/// Returns the weights times a float64 factor for each. Narrow ones stay as they are stored, and the factors become
/// their scales or join them.
Value rescaledWeights(const Contraction& contraction, const std::function<Expr(const WeightPlace&)>& factor);

/// New weights of the given type, from a function of each old weight and its output channel that returns a Number.
template <class Formula>
Value mapWeights(const Contraction& contraction, ElementType type, Formula formula) {
  const Tensor weights = contraction.weights.constant();
  OutputCursor output(contraction);
  return Value(
      generateTensor(type, weights.dims(), [&](int64_t index) { return formula(weights.real(index), output.next()); }));
}

}  // namespace onnx2rv::ir
