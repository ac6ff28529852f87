#include "ir/quantization/ranges.h"

#include <algorithm>
#include <cmath>

namespace onnx2rv::ir {
namespace {

/// Zero is always one of the steps, so that padding and Relu are exact.
Encoding encodingCovering(double low, double high) {
  const double scale = static_cast<float>((high - low) / 255);
  const int64_t zeroPoint = std::clamp<int64_t>(std::llround(INT8_MIN - low / scale), INT8_MIN, INT8_MAX);
  return Encoding::perTensor(DataType::Int8, scale, zeroPoint);
}

double squaredError(double value, const Encoding& encoding) {
  const auto zero = static_cast<double>(encoding.zeroPoint());
  const double error =
      value - std::clamp(std::nearbyint(value / encoding.scale()), INT8_MIN - zero, INT8_MAX - zero) * encoding.scale();
  return error * error;
}

}  // namespace

void RangeObserver::observe(const Tensor& tensor, int64_t most) {
  // An odd stride, from a start that moves, does not keep meeting the same few channels.
  const int64_t count = tensor.count();
  const int64_t stride = (count / most) | 1;
  Observation observation{{}, {}, static_cast<double>(stride)};
  for (int64_t index = 0; index < count; ++index) {
    const double value = tensor.real(index);
    isFinite_ = isFinite_ && std::isfinite(value);
    observation.extremes.include(value);
  }
  if (count == 0) return;
  for (int64_t index = std::ssize(observations_) % stride; index < count; index += stride)
    observation.values.push_back(static_cast<float>(tensor.real(index)));
  extremes_.include(observation.extremes.low);
  extremes_.include(observation.extremes.high);
  observations_.push_back(std::move(observation));
}

bool RangeObserver::hasScale() const {
  // Beyond these, a scale or the product of two would leave float32's range.
  return isFinite_ && extremes_.peak() > 1e-25 && extremes_.peak() < 1e25;
}

Rounding RangeObserver::toInt8(double headroom) const {
  const double low = std::min(extremes_.low, 0.0);
  const double high = std::max(extremes_.high, 0.0);
  Extremes best{low, high};
  double leastError = INFINITY;
  for (int step = 0; step < 24; ++step) {
    const double limit = extremes_.peak() * std::pow(0.92, step);
    const Extremes clipped{std::max(low, -limit), std::min(high, limit)};
    const Encoding candidate = encodingCovering(clipped.low, clipped.high);
    double error = 0;
    for (const auto& [extremes, values, weight] : observations_) {
      error += squaredError(extremes.low, candidate) + squaredError(extremes.high, candidate);
      for (const float value : values) error += squaredError(value, candidate) * weight;
    }
    if (error < leastError) {
      best = clipped;
      leastError = error;
    }
  }
  return {encodingCovering(headroom * best.low, headroom * best.high), Interval::of(ElementType::Int8)};
}

Rounding RangeObserver::toInt16(int64_t mostSteps) const {
  const double scale = static_cast<float>(2 * extremes_.peak() / static_cast<double>(mostSteps));
  return {Encoding::perTensor(DataType::Int16, scale), {mostSteps < INT16_MAX ? -mostSteps : INT16_MIN, mostSteps}};
}

}  // namespace onnx2rv::ir
