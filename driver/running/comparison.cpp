#include "driver/running/comparison.h"

#include <fmt/format.h>

#include <cmath>

namespace onnx2rv::driver {
namespace {

double peakOf(const ir::Tensor& tensor) {
  double peak = 0;
  for (int64_t index = 0; index < tensor.count(); ++index) {
    if (std::isfinite(tensor.real(index))) peak = std::max(peak, std::abs(tensor.real(index)));
  }
  return peak;
}

/// Zero where both are NaN or the same infinity, and infinite where only one of them is.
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

Tolerance defaultTolerance(const frontend::TypedTensor& expected, bool fixedPoint, bool quantized) {
  // One rounding that falls the other way spreads through a quantised network, in any two correct implementations.
  constexpr double kQuantizedShare = 0.1;
  const ir::ElementType type = expected.values.type();
  if (isInteger(type))
    return {quantized && bytesOf(type) == 1 && type != ir::ElementType::Bool ? kQuantizedShare * 255 : 0};
  const double peak = peakOf(expected.values);
  if (quantized) return {kQuantizedShare * peak};
  Tolerance tolerance{fixedPoint ? 2e-3 * peak + 0x1p-14 : 1e-4 * peak + 1e-7};
  // Half floats are computed in float32 and rounded once, where a reference may round at every step.
  const frontend::DataTypeFacts& facts = factsOf(expected.type);
  if (facts.narrowFloat && facts.bits == 16)
    tolerance.absolute += std::ldexp(peak, 1 - facts.narrowFloat->mantissaBits);
  return tolerance;
}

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
    const double excess =
        std::isinf(error) ? error : error - tolerance.absolute - tolerance.relative * std::abs(expected.real(index));
    failures += excess > 0 ? 1 : 0;
    if (excess > worstExcess) std::tie(worst, worstExcess) = std::pair(index, excess);
  }
  if (failures > 0) {
    comparison.problem = fmt::format("{} of {} elements differ; element {} is {:.7g}, and {:.7g} was expected",
                                     failures, actual.count(), worst, actual.real(worst), expected.real(worst));
  }
  return comparison;
}

}  // namespace onnx2rv::driver
