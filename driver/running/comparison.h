// How close an output is to what was expected.
#pragma once

#include <optional>
#include <string>

#include "driver/running/tolerance.h"

namespace onnx2rv::driver {

struct Comparison {
  /// Why it fails; empty if it passes.
  std::string problem;
  /// These are taken over the elements where both are finite.
  double largestError = 0;
  /// The largest finite magnitude expected.
  double peak = 0;
  /// These three are over the finite elements too. The last is the root mean square of the errors, over that of the
  /// expected values.
  double meanError = 0;
  double cosine = 0;
  double relativeError = 0;
};

Comparison compare(const ir::Tensor& actual, const ir::Tensor& expected, const Tolerance& tolerance);

}  // namespace onnx2rv::driver
