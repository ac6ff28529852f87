// How far from the expected output a correct build can be. docs/guides/checking.md gives the reasons.
#pragma once

#include <cmath>
#include <vector>

#include "backend/link/manifest.h"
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

/// How a build rounds one of its tensors.
struct Rounding {
  /// This is the share of the peak that its floats may be off by.
  double share;
  /// This is the distance between its fixed-point numbers, or 0 if it has none.
  double step;
  bool isQuantized;
};

Rounding roundingOf(const backend::Manifest& manifest, const backend::TensorDescription& slot);

/// Returns that for a tensor as a whole.
Tolerance toleranceOfWhole(const ir::TypedTensor& expected, const Rounding& rounding);
/// With this tolerance, a part that is far smaller than the rest, as scores are beside boxes, is judged by its own
/// peak.
Tolerance toleranceOfParts(const ir::TypedTensor& expected, const Rounding& rounding);

}  // namespace onnx2rv::driver
