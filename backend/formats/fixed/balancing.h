// Finds the power of two by which each input channel of a layer is weighed before the channels get one exponent. That
// is what saves features in mixed units, and tiny channels that the layer amplifies.
#pragma once

#include <cstdint>
#include <optional>
#include <vector>

namespace onnx2rv::backend::fixed {

/// The binary exponents of a layer's weights, with a row for each output and a column for each input channel.
struct Magnitudes {
  /// This marks a weight of zero.
  static constexpr int16_t kAbsent = INT16_MIN;

  int64_t rows;
  int64_t columns;
  std::vector<int16_t> exponents = std::vector<int16_t>(rows * columns, kAbsent);

  /// Calls `visit` with the column and the exponent of each weight of the row that is not zero.
  template <class Visit>
  void forEachIn(int64_t row, Visit visit) const {
    for (int64_t column = 0; column < columns; ++column) {
      if (const int16_t exponent = exponents[row * columns + column]; exponent != kAbsent) visit(column, exponent);
    }
  }
};

/// Channels that no output links, as those of a block-diagonal matrix, say nothing of each other's scale. Each such
/// cluster has an exponent of its own in the run.
struct Clusters {
  int64_t count = 1;
  std::vector<int64_t> ofColumns{};
  std::vector<int64_t> ofRows{};
};

struct Balance {
  /// A column's exponent is 0 if it is ordinary, and lower if its weights are all small.
  std::vector<int> exponents;
  Clusters clusters;
};

/// Returns nothing where the weights fit two accounts of the inputs' sizes, and no one weighing serves both.
std::optional<Balance> balanceColumns(const Magnitudes& weights);

}  // namespace onnx2rv::backend::fixed
