// A range of real numbers.
#pragma once

#include <algorithm>
#include <cmath>

namespace onnx2rv::ir {

/// The least and the greatest of some numbers.
struct Extremes {
  double low = INFINITY;
  double high = -INFINITY;

  void include(double value) {
    low = std::min(low, value);
    high = std::max(high, value);
  }
  double peak() const { return std::max(-low, high); }
  /// Returns the range beyond which a value is far outside this one. Data that calibration has not seen often goes a
  /// little way beyond it.
  Extremes withMargin() const {
    const double margin = (high > low ? high - low : std::abs(high)) / 2;
    return {low - margin, high + margin};
  }
  bool holds(double value) const { return value >= low && value <= high; }
};

}  // namespace onnx2rv::ir
