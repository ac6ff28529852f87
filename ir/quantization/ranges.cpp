#include "ir/quantization/ranges.h"

#include <algorithm>
#include <cmath>

#include "support/error.h"

namespace onnx2rv::ir {
namespace {

/// Zero is always one of the steps, so that padding and Relu are exact.
Encoding encodingCovering(double low, double high) {
  if (!(high - low > 1e-20)) return Encoding::perTensor(DataType::Int8, 1);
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
  const int64_t stride = (tensor.count() / most) | 1;
  Observation observation{0, 0, {}, static_cast<double>(stride)};
  for (int64_t index = 0; index < tensor.count(); ++index) {
    const double value = tensor.real(index);
    require(std::isfinite(value),
            "a calibration sample makes it {}; leave that sample out, or hold the next layer with --keep", value);
    observation.low = std::min(observation.low, value);
    observation.high = std::max(observation.high, value);
    if ((index + std::ssize(observations_)) % stride == 0) observation.values.push_back(static_cast<float>(value));
  }
  observations_.push_back(std::move(observation));
}

Encoding RangeObserver::encoding() const {
  constexpr double kOutlier = 4;
  std::vector<double> spans{0};
  for (const Observation& observation : observations_) spans.push_back(observation.high - observation.low);
  std::ranges::sort(spans);
  const double usual = spans[(spans.size() - 1) - (spans.size() - 1) / 8];
  std::vector<const Observation*> kept;
  double low = 0;
  double high = 0;
  for (const Observation& observation : observations_) {
    if (usual > 0 && observation.high - observation.low > kOutlier * usual) continue;
    kept.push_back(&observation);
    low = std::min(low, observation.low);
    high = std::max(high, observation.high);
  }

  Encoding best = encodingCovering(low, high);
  double leastError = INFINITY;
  for (int step = 0; step < 24; ++step) {
    const double limit = std::max(-low, high) * std::pow(0.92, step);
    const Encoding candidate = encodingCovering(std::max(low, -limit), std::min(high, limit));
    double error = 0;
    for (const Observation* observation : kept) {
      error += squaredError(observation->low, candidate) + squaredError(observation->high, candidate);
      for (const float value : observation->values) error += squaredError(value, candidate) * observation->weight;
    }
    if (error < leastError) {
      best = candidate;
      leastError = error;
    }
  }
  return best;
}

}  // namespace onnx2rv::ir
