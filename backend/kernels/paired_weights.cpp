#include "backend/kernels/paired_weights.h"

#include <algorithm>
#include <numeric>

namespace onnx2rv::backend {
namespace {

/// An input has a magnitude of up to 128, and a half holds one below 2^15.
constexpr int kMostMagnitudeInRun = 255;

std::vector<int> centredWeightsOf(const Layer& layer, int64_t output) {
  const int64_t first = layer.operation.weightIndex(0, output, 0);
  const int64_t step = layer.operation.weightIndex(0, 0, 1);
  std::vector<int> weights(layer.reductionSize);
  for (int64_t term = 0; term < layer.reductionSize; ++term)
    weights[term] = static_cast<int>(layer.constantWeights->real(first + term * step) - layer.zeroWeight());
  return weights;
}

int magnitudeOf(std::span<const int> weights) {
  return std::transform_reduce(weights.begin(), weights.end(), 0, std::plus(),
                               [](int weight) { return std::abs(weight); });
}

}  // namespace

PairedWeights::PairedWeights(const Layer& layer, int64_t run) : run_(run), lists_(layer.outputs) {
  for (int64_t output = 0; output < layer.outputs; ++output) {
    std::vector<int> weights = centredWeightsOf(layer, output);
    for (int64_t first = 0; first < layer.reductionSize; first += run) {
      const std::span inRun = std::span(weights).subspan(first, std::min(run, layer.reductionSize - first));
      while (magnitudeOf(inRun) > kMostMagnitudeInRun) {
        const auto largest = std::ranges::max_element(inRun, {}, [](int weight) { return std::abs(weight); });
        const int surplus = std::clamp(*largest, INT8_MIN, INT8_MAX);
        lists_[output].push_back({first + (largest - inRun.begin()), surplus});
        *largest -= surplus;
        ++entries_;
      }
    }
  }
}

int64_t PairedWeights::tileBytes(const Layer& layer, int64_t columns) const {
  if (entries_ == 0) return columns * layer.outputWeightBytes();
  int64_t longest = 0;
  for (int64_t first = 0; first < layer.outputs; first += columns) {
    int64_t length = 0;
    for (int64_t output = first; output < std::min(first + columns, layer.outputs); ++output)
      length += std::ssize(lists_[output]);
    longest = std::max(longest, length);
  }
  return roundUp(listOffset(layer, columns) + longest * kEntryBytes + 1, std::lcm(columns, 2));
}

Bytes PairedWeights::pack(const Layer& layer, int64_t columns, int64_t termBytes) const {
  const int64_t room = tileBytes(layer, columns);
  PackedWeights packed(ceilDivide(layer.outputs, columns) * room);
  for (int64_t first = 0; first < layer.outputs; first += columns) {
    const int64_t width = std::min(columns, layer.outputs - first);
    std::vector<std::vector<int>> weights;
    for (int64_t column = 0; column < width; ++column) {
      weights.push_back(centredWeightsOf(layer, first + column));
      for (const Surplus& surplus : lists_[first + column]) weights.back()[surplus.term] -= surplus.weight;
    }
    packed.startChannels();
    for (int64_t term = 0; term < layer.reductionSize; ++term) {
      for (const std::vector<int>& column : weights)
        layer.codec.pack(packed, column[term] + layer.zeroWeight(), term % 2 == 1);
    }
    if (entries_ > 0) {
      packed.alignTo(2);
      for (int64_t column = 0; column < width; ++column) {
        for (const auto& [term, weight] : lists_[first + column]) {
          packed.append(static_cast<uint8_t>(column));
          packed.append(static_cast<int8_t>(weight));
          packed.append(static_cast<int16_t>((term - layer.reductionSize) * termBytes));
        }
      }
      packed.append(static_cast<uint8_t>(columns));
    }
    packed.alignTo(room);
  }
  return std::move(packed).finish();
}

}  // namespace onnx2rv::backend
