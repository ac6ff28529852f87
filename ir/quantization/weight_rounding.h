// Makes float weights narrow.
#pragma once

#include "ir/quantization/layer_inputs.h"

namespace onnx2rv::ir {

struct WeightFormat {
  /// This is Float16, Int8 or Int4.
  DataType type;
  /// Whether an output's weights of 4 bits may have several scales, which an integer sum does not allow.
  bool inBlocks;
};

struct RoundedWeights {
  Value weights;
  /// Each output's sums lack this much on average. There are no entries where that is not known.
  std::vector<double> biasCorrection{};
  /// Where an output's integers have one scale, these give it, and the largest sum of an output's magnitudes.
  std::vector<double> scales{};
  double largestSum = 0;
};

/// With `inputs`, the error of each weight is made up for by those that are rounded after it. Without them, each goes
/// to the nearest step. Weights that are not finite stay as they are.
RoundedWeights roundWeights(const Contraction& layer, const WeightFormat& format, const LayerInputs* inputs);

/// Rounds a table of [rows, columns] as it would a layer with those rows for its outputs.
Value roundTable(const Value& table, const WeightFormat& format);

}  // namespace onnx2rv::ir
