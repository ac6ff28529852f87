#include "ir/quantization/layer_inputs.h"

#include <algorithm>
#include <numeric>

#include "ir/quantization/dataflow.h"
#include "support/rounding.h"

namespace onnx2rv::ir {

std::vector<float> LayerInputs::rowAt(const Tensor& input, int64_t pixel) const {
  const Contraction& layer = contractionOf(layer_);
  const Dims dims = layer.input.dims();
  const int64_t columns = layer_.result.dim(2);
  const int64_t rows = layer_.result.dim(1);
  const int64_t groupChannels = dims[3] / layer.groups;
  const int64_t terms = layer.reductionSize();
  std::vector<float> values(layer.groups * terms);
  for (int64_t tap = 0; tap < layer.rows.size * layer.columns.size; ++tap) {
    const int64_t row = layer.rows.position(pixel / columns % rows, tap / layer.columns.size);
    const int64_t column = layer.columns.position(pixel % columns, tap % layer.columns.size);
    if (row < 0 || row >= dims[1] || column < 0 || column >= dims[2]) continue;
    int64_t index = ((pixel / (columns * rows) * dims[1] + row) * dims[2] + column) * dims[3];
    for (int64_t group = 0; group < layer.groups; ++group) {
      for (int64_t channel = 0; channel < groupChannels; ++channel)
        values[group * terms + tap * groupChannels + channel] = static_cast<float>(input.real(index++));
    }
  }
  return values;
}

void LayerInputs::observe(const Tensor& input, int64_t samples) {
  constexpr int64_t kMostRows = 2048;
  const auto below = [&](int64_t limit) { return static_cast<int64_t>(random_() % static_cast<uint64_t>(limit)); };

  // Rows of zeros say nothing, and those past a run-time length are such.
  std::vector<int64_t> pixels(layer_.result.count() / layer_.result.dim(3));
  std::iota(pixels.begin(), pixels.end(), 0);
  std::vector<std::vector<float>> picked;
  double energy = 0;
  while (!pixels.empty() && std::ssize(picked) < ceilDivide(kMostRows, samples)) {
    std::swap(pixels[below(std::ssize(pixels))], pixels.back());
    std::vector<float> values = rowAt(input, pixels.back());
    pixels.pop_back();
    const double squares = std::transform_reduce(values.begin(), values.end(), 0.0, std::plus(),
                                                 [](double value) { return value * value; });
    if (!std::isnormal(squares)) continue;
    energy += squares;
    picked.push_back(std::move(values));
  }

  // A layer in a loop is seen many times for each sample, and every row has the same chance to stay.
  for (std::vector<float>& values : picked) {
    Row row{std::move(values), static_cast<double>(picked.size()) / energy};
    if (++rowsSeen_ <= kMostRows) {
      rows_.push_back(std::move(row));
    } else if (const int64_t place = below(rowsSeen_); place < kMostRows) {
      rows_[place] = std::move(row);
    }
  }
}

}  // namespace onnx2rv::ir
