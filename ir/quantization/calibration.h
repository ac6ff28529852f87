// Calibration writes a float model in the form that the importer gives a quantised one: dequantise, compute in floats,
// quantise. The passes quantize-contractions and quantize-nests then find the integer arithmetic in it.
#pragma once

#include <functional>
#include <string>
#include <vector>

#include "ir/function.h"

namespace onnx2rv::ir {

struct Calibration {
  /// Each has one tensor for each input.
  std::vector<std::vector<Tensor>> samples;
  /// Whether a contraction is to stay in the wider format.
  std::function<bool(const Instruction&)> keeps;
  /// Outputs that only watch a tensor, and so show it as the next layer gets it: rounded.
  std::vector<std::string> probes{};
  std::function<void()> afterSample = [] {};
};

/// Rounds the weights of an optimised float function to int8, for each output channel, and puts a quantisation and a
/// dequantisation around its layers, with ranges from the samples.
Function calibrate(Function function, const Calibration& calibration);

}  // namespace onnx2rv::ir
