// (x . w + bias) * scale + shift is x . (w * scale) + (bias * scale + shift). It is worked out here in double
// precision, before any number format rounds the weights.
#include <algorithm>

#include "ir/passes/epilogue.h"
#include "ir/passes/passes.h"
#include "ir/weights.h"

namespace onnx2rv::ir {
namespace {

/// A larger shift is a mask and no bias. It would cost the sums of a fixed-point contraction their precision.
constexpr double kLargestShift = 16384;

struct ChannelAffine {
  std::vector<double> scale;
  std::vector<double> shift;
};

/// Writes `expr` as product * scale + shift.
std::optional<ChannelAffine> asAffine(const Expr& expr, const Epilogue& epilogue, size_t channels) {
  if (epilogue.isProduct(expr)) return ChannelAffine{std::vector(channels, 1.0), std::vector(channels, 0.0)};
  const Op op = expr.op();
  if (op != Op::Add && op != Op::Subtract && op != Op::Multiply && op != Op::Divide) return std::nullopt;
  const size_t side = epilogue.readsProduct(expr.operand(0)) ? 0 : 1;
  if (op == Op::Divide && side == 1) return std::nullopt;
  std::optional<ChannelAffine> affine = asAffine(expr.operand(side), epilogue, channels);
  const auto constant = affine ? epilogue.perChannel(expr.operand(1 - side)) : std::nullopt;
  if (!constant) return std::nullopt;
  for (size_t channel = 0; channel < channels; ++channel) {
    const double value = (*constant)[channel];
    double factor = op == Op::Multiply ? value : op == Op::Divide ? 1 / value : 1;
    double addend = op == Op::Add ? value : op == Op::Subtract ? -value : 0;
    if (op == Op::Subtract && side == 1) {
      factor = -1;
      addend = value;
    }
    affine->scale[channel] *= factor;
    affine->shift[channel] = affine->shift[channel] * factor + addend;
  }
  return affine;
}

Value scaledWeights(const Contraction& contraction, const std::vector<double>& scale) {
  if (contraction.weights.encoding().isScaled()) {
    const Value factors(Tensor::ofReals(ElementType::Float64, {contraction.outputs()}, scale));
    return rescaledWeights(contraction, [&](const WeightPlace& place) { return load(factors, place.output); });
  }
  return mapWeights(contraction, contraction.weights.type(),
                    [&](double weight, int64_t output) { return Number{.real = weight * scale[output]}; });
}

std::optional<Contraction> foldAffine(Contraction contraction, const Epilogue& epilogue) {
  if (contraction.residual || contraction.clamps()) return std::nullopt;
  const int64_t outputs = contraction.outputs();
  std::optional<ChannelAffine> affine = asAffine(epilogue.value(), epilogue, outputs);
  if (!affine) return std::nullopt;
  auto& [scale, shift] = *affine;
  const bool scales = std::ranges::any_of(scale, [](double factor) { return factor != 1; });
  // The products of float16 weights and the factors would be float32s, of twice the size.
  const Value& weights = contraction.weights;
  if (scales && !(weights.isConstant() && (weights.isPlain() || weights.encoding().isScaled()))) return std::nullopt;
  for (int64_t channel = 0; channel < outputs; ++channel) {
    if (contraction.bias) shift[channel] += contraction.bias.constant().real(channel) * scale[channel];
    if (!std::isfinite(scale[channel]) || !(std::abs(shift[channel]) < kLargestShift)) return std::nullopt;
  }
  if (scales) contraction.weights = scaledWeights(contraction, scale);
  contraction.bias = Value(Tensor::ofReals(contraction.input.type(), {outputs}, shift));
  return contraction;
}

}  // namespace

Function foldBatchNormalization(Function function) { return absorbEpilogues(std::move(function), foldAffine); }

}  // namespace onnx2rv::ir
