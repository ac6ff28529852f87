// Makes a float function one of narrow weights, and perhaps of integers, and checks what that costs on the calibration
// samples. docs/internals/quantizer.md gives the steps and the reasons.
#pragma once

#include "ir/extremes.h"
#include "ir/quantization/dataflow.h"
#include "ir/quantization/samples.h"

namespace onnx2rv::ir {

struct QuantizationRequest {
  /// This is Int8 or Int16. Without it only the weights change.
  std::optional<DataType> activations;
  /// This is Float16, Int8 or Int4.
  std::optional<DataType> weights;
  /// Whatever makes an output's error larger than this is widened. judge.h says how that is measured.
  double maxError;
  /// Only weights can be rounded without any.
  std::vector<Sample> samples;
  LayerFilter mayQuantize;
  /// These outputs only watch a tensor, and so show it as the next layer gets it.
  std::vector<std::string> probes{};
  Listener listener{};
};

struct Widening {
  enum class Subject : uint8_t { Input, Result, Weights };

  std::vector<Origin> origins;
  Subject subject;
  /// Float32 stands for the wide format.
  DataType type;
};

struct QuantizationReport {
  int64_t samples;
  double error;
  /// This is the output with that error, which is the largest.
  std::string output;
  std::vector<Widening> widenings{};
  /// Each float input that is no state has the range of its samples, unless only weights were rounded.
  std::vector<std::optional<Extremes>> inputRanges{};
};

struct QuantizedFunction {
  /// Its roundings are written out, for the passes to fuse.
  Function function;
  /// There is none without samples.
  std::optional<QuantizationReport> report;
};

/// The function must be optimised, and have its tied weights marked.
QuantizedFunction quantize(Function function, const QuantizationRequest& request);

}  // namespace onnx2rv::ir
