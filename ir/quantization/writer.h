// Writes a float function in the form that the importer gives a quantised one: dequantise, compute in floats, quantise.
// The interpreter then shows what the rounding costs, and the passes quantize-contractions and quantize-nests find the
// integer arithmetic in it.
#pragma once

#include "ir/quantization/ranges.h"
#include "ir/quantization/selection.h"
#include "ir/quantization/weight_rounding.h"

namespace onnx2rv::ir {

/// Whatever is not listed stays as it is.
struct Roundings {
  std::unordered_map<Value, Rounding> tensors{};
  /// These are listed by the layers' results.
  std::unordered_map<Value, RoundedWeights> layers{};
  Substitution tables{};
  /// A run reports an element of these tensors that lies outside its range.
  std::unordered_map<Value, Extremes> limits{};
};

enum class InputPorts : uint8_t {
  /// The function takes the same samples as before.
  Unchanged,
  /// An input that is born as integers arrives as those.
  Quantized,
};

Function writeRoundings(const Dataflow& dataflow, const Selection& selection, const Roundings& roundings,
                        InputPorts ports);

struct ResidualSum {
  /// This is the layer's own result, before the residual is added.
  Value product;
  Value residual;
  Value sum;
};

/// Makes each residual sum a nest, since its two terms may get formats of their own. Returns those sums.
std::vector<ResidualSum> separateResiduals(Function& function, const LayerFilter& mayQuantize);

}  // namespace onnx2rv::ir
