#include "driver/running/comparison.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

namespace onnx2rv::driver {
namespace {

/// The error is zero where both are NaN or the same infinity, and infinite where only one of them is.
double errorAt(const ir::Tensor& actual, const ir::Tensor& expected, int64_t index) {
  if (isInteger(actual.type()) && isInteger(expected.type())) {
    return std::abs(
        static_cast<double>(wideOf(actual.at(index), actual.type()) - wideOf(expected.at(index), expected.type())));
  }
  const double got = actual.real(index);
  const double wanted = expected.real(index);
  if (got == wanted || (std::isnan(got) && std::isnan(wanted))) return 0;
  return std::isfinite(got) && std::isfinite(wanted) ? std::abs(got - wanted) : INFINITY;
}

void addMeans(Comparison& comparison, const ir::Tensor& actual, const ir::Tensor& expected) {
  double count = 0;
  double squaredErrors = 0;
  double products = 0;
  double actualSquares = 0;
  double expectedSquares = 0;
  for (int64_t index = 0; index < actual.count(); ++index) {
    const double got = actual.real(index);
    const double wanted = expected.real(index);
    if (!std::isfinite(got) || !std::isfinite(wanted)) continue;
    count += 1;
    comparison.meanError += std::abs(got - wanted);
    squaredErrors += (got - wanted) * (got - wanted);
    products += got * wanted;
    actualSquares += got * got;
    expectedSquares += wanted * wanted;
  }
  comparison.meanError /= std::max(count, 1.0);
  comparison.cosine = squaredErrors == 0 ? 1
                      : products == 0    ? 0
                                         : products / std::sqrt(actualSquares) / std::sqrt(expectedSquares);
  comparison.relativeError = squaredErrors == 0     ? 0
                             : expectedSquares == 0 ? 1
                                                    : std::sqrt(squaredErrors / expectedSquares);
}

}  // namespace

Comparison compare(const ir::Tensor& actual, const ir::Tensor& expected, const Tolerance& tolerance) {
  Comparison comparison{.problem = {}, .peak = peakOf(expected)};
  if (actual.dims() != expected.dims()) {
    comparison.problem =
        fmt::format("the shape is {}, and {} was expected", ir::toString(actual.dims()), ir::toString(expected.dims()));
    return comparison;
  }
  addMeans(comparison, actual, expected);
  int64_t failures = 0;
  int64_t worst = 0;
  double worstExcess = 0;
  for (int64_t index = 0; index < actual.count(); ++index) {
    const double error = errorAt(actual, expected, index);
    if (std::isfinite(error)) comparison.largestError = std::max(comparison.largestError, error);
    if (error == 0) continue;
    const double excess = std::isinf(error) ? error : error - tolerance.at(index, expected.real(index));
    failures += excess > 0 ? 1 : 0;
    if (excess > worstExcess) {
      worst = index;
      worstExcess = excess;
    }
  }
  if (failures > 0) {
    comparison.problem = fmt::format("{} of {} elements differ; element {} is {:.7g}, and {:.7g} was expected",
                                     failures, actual.count(), worst, actual.real(worst), expected.real(worst));
    if (const double allowed = tolerance.at(worst, 0); allowed < tolerance.absolute)
      comparison.problem += fmt::format("; it lies in a part of smaller values, where {:.3g} is allowed", allowed);
  }
  return comparison;
}

}  // namespace onnx2rv::driver
