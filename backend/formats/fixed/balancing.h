// Finds the power of two by which each input channel of a layer is weighed before the channels get one exponent. That
// is what saves features in mixed units, and tiny channels that the layer amplifies.
#pragma once

#include <cstdint>
#include <vector>

namespace onnx2rv::backend::fixed {

/// The magnitudes of a layer's weights, with a row for each output and a column for each input channel.
struct Magnitudes {
  int64_t rows;
  int64_t columns;
  std::vector<float> values = std::vector<float>(rows * columns);

  float& at(int64_t row, int64_t column) { return values[row * columns + column]; }
  double at(int64_t row, int64_t column) const { return values[row * columns + column]; }
};

/// Returns an exponent for each column, which is 0 for an ordinary one and lower for one whose weights are all small.
/// Scaling whole rows or columns of the matrix changes little in what is left once these are taken out.
std::vector<int> balanceColumns(const Magnitudes& weights);

}  // namespace onnx2rv::backend::fixed
