// What a layer's weights meet on the calibration samples, so that they can be rounded where it matters least.
#pragma once

#include <random>

#include "ir/function.h"

namespace onnx2rv::ir {

class LayerInputs {
 public:
  /// The inputs of one output pixel, [group][term].
  struct Row {
    std::vector<float> values;
    /// A row counts for less the louder its sample is, because a quiet sample is judged against its own outputs.
    double weight;
  };

  explicit LayerInputs(const Instruction& layer) : layer_(layer) {}

  /// Keeps some of the input's rows, as one of `samples`.
  void observe(const Tensor& input, int64_t samples);
  const std::vector<Row>& rows() const { return rows_; }

 private:
  std::vector<float> rowAt(const Tensor& input, int64_t pixel) const;

  const Instruction& layer_;
  std::vector<Row> rows_;
  int64_t rowsSeen_ = 0;
  std::minstd_rand random_;  // NOLINT(cert-msc32-c,cert-msc51-cpp): a model compiles to the same code every time
};

}  // namespace onnx2rv::ir
