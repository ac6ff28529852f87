// How far from the expected output a correct build can be. docs/guides/checking.md gives the reasons.
#pragma once

#include <cmath>
#include <vector>

#include "ir/data_type.h"

namespace onnx2rv::driver {

/// An element passes if |actual - expected| <= absolute + relative * |expected|.
struct Tolerance {
  double absolute = 0;
  double relative = 0;
  /// For an output whose parts have different scales, this takes the place of `absolute`.
  std::vector<double> ofElements{};

  double at(int64_t index, double expected) const {
    return (ofElements.empty() ? absolute : ofElements[index]) + relative * std::abs(expected);
  }
};

/// The largest finite magnitude.
double peakOf(const ir::Tensor& tensor);

/// Returns that for a tensor as a whole. `step` is that of its fixed-point numbers, or 0 if it has none.
Tolerance toleranceOfWhole(const ir::TypedTensor& expected, double step, bool quantized);
/// With this tolerance, a part that is far smaller than the rest, as scores are beside boxes, is judged by its own
/// peak.
Tolerance toleranceOfParts(const ir::TypedTensor& expected, double step, bool quantized);

}  // namespace onnx2rv::driver
