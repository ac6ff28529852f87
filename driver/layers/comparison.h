// Finds where a build parts from the model, by comparing every node's output on the target with the float
// interpreter's.
#pragma once

#include "driver/layers/probing.h"

namespace onnx2rv::driver {

/// Every tensor of every sample is held at once, and a few samples show a drift as well as many do.
constexpr int64_t kMostLayerSamples = 16;

struct LayerError {
  ir::Origin node;
  std::string tensor;
  /// This is as in NodeOutput, where `fused` says that it is empty. Such a node's figures are not the real build's.
  std::vector<ir::Origin> layer;
  bool fused;
  double largestError;
  /// The peak of the interpreter's values.
  double peak;
  double cosine;
  /// The root mean square of the errors, over that of the interpreter's values.
  double relativeError;
  /// Elements that are stuck at the end of Q16.16's range, or of their int8 range.
  int64_t saturated;
  bool drifts;
};

std::vector<LayerError> compareLayers(const frontend::Model& model, const CompileOptions& options,
                                      const Compilation& compilation, const std::vector<data::Feed>& feeds,
                                      const sim::DeviceOptions& target);

struct Drift {
  LayerError at;
  /// What happened there, and what to try.
  std::string advice;
};

std::optional<Drift> firstDrift(const std::vector<LayerError>& layers, const CompileOptions& options,
                                const backend::Manifest& manifest);

}  // namespace onnx2rv::driver
