#include "driver/layers/comparison.h"

#include <algorithm>
#include <cmath>

#include "driver/running/comparison.h"
#include "driver/running/reference.h"
#include "support/os/terminal.h"
#include "support/text.h"

namespace onnx2rv::driver {
namespace {

/// Rounding to int8 leaves a few percent in a healthy network, and that grows slowly with its depth.
constexpr double kMostQuantizedError = 0.15;

int64_t countSaturated(const NodeOutput& output, const ir::Tensor& expected, bool quantized) {
  constexpr double kNearlyLargestWord = 0.999997 * INT32_MAX;
  // A value below this is a mask, which is meant to be out of range.
  constexpr double kMask = -0x1p28;
  const std::vector<double> actual = output.values.values.reals();
  if (actual.empty() || !isFloat(expected.type()) || std::ssize(actual) != expected.count()) return 0;
  const auto [low, high] = std::ranges::minmax(actual);
  const double margin = (high - low) / 20;
  int64_t count = 0;
  for (int64_t index = 0; index < expected.count(); ++index) {
    const double wanted = expected.real(index);
    const bool atLimit = output.rounding.step > 0 &&
                         std::abs(actual[index]) > kNearlyLargestWord * output.rounding.step && wanted > kMask;
    const bool clipped =
        (actual[index] == high && wanted > high + margin) || (actual[index] == low && wanted < low - margin);
    count += atLimit || (quantized && clipped) ? 1 : 0;
  }
  return count;
}

LayerError errorOf(const NodeOutput& output, const ir::TypedTensor& expected, bool quantized) {
  const Comparison comparison =
      compare(output.values.values, expected.values,
              toleranceOfWhole(expected, {output.rounding.share, output.rounding.step, false}));
  const int64_t saturated = countSaturated(output, expected.values, quantized);
  const bool fused = output.layer.empty();
  const bool drifts =
      quantized ? comparison.relativeError > kMostQuantizedError : !comparison.problem.empty() || saturated > 0;
  return {output.node,
          output.tensor,
          output.layer,
          fused,
          comparison.largestError,
          comparison.peak,
          comparison.cosine,
          comparison.relativeError,
          saturated,
          drifts && !fused};
}

std::string adviceOnQuantized(const LayerError& at, bool calibrated) {
  const std::string error = fmt::format("Its error is {:.0f}% of its values.", 100 * at.relativeError);
  if (!calibrated)
    return error +
           " The model came quantised, and roundings that fall the other way spread in it; check its accuracy with "
           "--labels.";
  if (at.saturated > 0) {
    return fmt::format(
        "{} {} of them lie beyond the range that calibration saw; calibrate with data that is like these "
        "inputs, and scaled in the same way.",
        error, withCommas(at.saturated));
  }
  return fmt::format(
      "{} Its integers are too coarse: a lower --max-error widens what matters, and --keep \"{}\" leaves this layer "
      "wide.",
      error, printable(at.layer[0].name));
}

/// `earlier` are the layers before it.
std::string adviceOnFixedPoint(const LayerError& at, std::span<const LayerError> earlier) {
  // A layer of moderate values saturates too, where it divides by one that has vanished or takes its logarithm.
  if (at.peak >= 32768) {
    return fmt::format(
        "Its values reach {:.4g}, and Q16.16 ends at 32768. Scale its weights or the model's input down, and a "
        "later layer up; or use --precision fixed, or int8 with --calibrate.",
        at.peak);
  }
  const auto isTooSmall = [](const LayerError& layer) { return layer.peak <= 0x1p-6 && layer.relativeError >= 1e-3; };
  if (isTooSmall(at)) {
    return fmt::format(
        "Its values are at most {:.2g}, and Q16.16 has steps of 0.000015. Scale it up, and a later layer down; or use "
        "--precision fixed.",
        at.peak);
  }
  for (const LayerError& layer : earlier) {
    if (!isTooSmall(layer)) continue;
    return fmt::format(
        "Before it, the values of {} are at most {:.2g}, and Q16.16 has steps of 0.000015. Scale that layer up, and "
        "a later one down; or use --precision fixed.",
        ir::describe(layer.fused ? std::vector{layer.node} : layer.layer), layer.peak);
  }
  return "It magnifies the rounding of its inputs to steps of 0.000015, or a value inside it saturates or vanishes; if "
         "the outputs suffer, use --precision fixed.";
}

}  // namespace

std::vector<LayerError> compareLayers(const frontend::Model& model, const CompileOptions& options,
                                      const Compilation& compilation, const std::vector<data::Feed>& feeds,
                                      const sim::DeviceOptions& target) {
  const std::vector<NodeOutput> outputs = probeNodes(model, options, compilation, feeds, target, kMostLayerSamples);
  frontend::ImportOptions import = options.import;
  for (const NodeOutput& output : outputs) import.probes.push_back(output.tensor);
  const frontend::ImportedModel imported = frontend::importModel(model, import);
  std::map<std::string, ir::TypedTensor> expected;
  size_t index = 0;
  for (const ir::TypedTensor& tensor : interpretSamples(imported, feeds, kMostLayerSamples))
    expected.emplace(imported.function.outputs[index++].name, tensor);

  std::vector<LayerError> errors;
  errors.reserve(outputs.size());
  for (const NodeOutput& output : outputs)
    errors.push_back(errorOf(output, expected.at(output.tensor), compilation.manifest.isQuantized()));
  return errors;
}

std::optional<Drift> firstDrift(const std::vector<LayerError>& layers, const CompileOptions& options,
                                const backend::Manifest& manifest) {
  const auto first = std::ranges::find_if(layers, &LayerError::drifts);
  if (first == layers.end()) return std::nullopt;
  const backend::NumberFormat* floats = backend::findNumberFormat(manifest.formatOfFloats());
  const bool isFixedPoint = floats != nullptr && floats->floats && floats->floats->isScaled();
  const bool overflows = isFixedPoint && first->peak > INT32_MAX * floats->floats->scale();
  if (manifest.isQuantized() && !overflows)
    return Drift{*first, adviceOnQuantized(*first, !options.calibration.empty())};
  if (isFixedPoint) return Drift{*first, adviceOnFixedPoint(*first, {layers.begin(), first})};
  if (floats == &backend::formatWithoutFpu()) {
    return Drift{*first,
                 "Its terms cancel, it decides on a near tie, or it needs values that are a millionth of the largest "
                 "in their channel. --precision f32 keeps those; if that helps, please report this with the model."};
  }
  return Drift{
      *first,
      "Its terms cancel, or it decides on a near tie, so that the rounding of float32 shows. If neither can be, "
      "please report this with the model."};
}

}  // namespace onnx2rv::driver
