#include "tests/support/checks.h"

#include <algorithm>

#include "driver/running/comparison.h"

namespace onnx2rv::tests {

testing::AssertionResult isClose(const ir::Tensor& actual, const ir::Tensor& expected, double tolerance) {
  const double peak = driver::compare(expected, expected, {}).peak;
  const driver::Comparison comparison = driver::compare(actual, expected, {tolerance * std::max(peak, 1.0)});
  return comparison.problem.empty() ? testing::AssertionSuccess() : testing::AssertionFailure() << comparison.problem;
}

testing::AssertionResult areClose(const std::vector<ir::Tensor>& actual, const std::vector<ir::Tensor>& expected,
                                  double tolerance) {
  if (actual.size() != expected.size())
    return testing::AssertionFailure() << actual.size() << " outputs, and " << expected.size() << " were expected";
  for (size_t index = 0; index < actual.size(); ++index) {
    testing::AssertionResult result = isClose(actual[index], expected[index], tolerance);
    if (!result) return result << ", in output " << index;
  }
  return testing::AssertionSuccess();
}

}  // namespace onnx2rv::tests
