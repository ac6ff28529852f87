// x + w * x is (w + 1) * x. A depthwise layer has so few products for each output that the sum is a fifth of its work.
// This comes after calibration, since a weight of 1 would take the steps that the small weights beside it need.
#include "ir/passes/passes.h"

namespace onnx2rv::ir {
namespace {

/// Returns the tap that reads the input at an output's own position, if there is one.
std::optional<int64_t> middleTapOf(const WindowAxis& axis) {
  const bool hasOne =
      axis.stride == 1 && axis.padding >= 0 && axis.padding % axis.dilation == 0 && axis.padding < axis.span();
  return hasOne ? std::optional(axis.padding / axis.dilation) : std::nullopt;
}

void foldOwnResidual(Contraction& layer, const Value& result) {
  const bool addsItsInput = layer.residual == layer.input && result.dims() == layer.input.dims();
  const bool hasFloatWeights = layer.weights.isConstant() && layer.weights.isPlain() && isFloat(layer.weights.type());
  if (!addsItsInput || !hasFloatWeights || !layer.isDepthwise() || layer.weights.dim(0) > 1) return;
  const std::optional<int64_t> row = middleTapOf(layer.rows);
  const std::optional<int64_t> column = middleTapOf(layer.columns);
  if (!row || !column) return;
  std::vector<double> weights = layer.weights.constant().reals();
  for (int64_t output = 0; output < layer.outputs(); ++output)
    weights[layer.weightIndex(0, output, *row * layer.columns.size + *column)] += 1;
  layer.weights = Value(Tensor::ofReals(layer.weights.type(), layer.weights.dims(), weights));
  layer.residual = {};
}

}  // namespace

Function foldOwnResiduals(Function function) {
  for (BasicBlock& block : function.blocks) {
    for (Instruction& instruction : block.instructions) {
      if (auto* layer = std::get_if<Contraction>(&instruction.operation)) foldOwnResidual(*layer, instruction.result);
    }
  }
  return function;
}

}  // namespace onnx2rv::ir
