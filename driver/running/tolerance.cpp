#include "driver/running/tolerance.h"

#include <algorithm>
#include <span>

#include "backend/formats/number_format.h"

namespace onnx2rv::driver {
namespace {

/// One rounding that falls the other way spreads through a quantised network, in any two correct implementations.
constexpr double kQuantizedShare = 0.1;
constexpr double kHalfWeightShare = 5e-3;
constexpr double kStaticScaleShare = 2e-3;
constexpr double kBlockShare = 1e-3;
constexpr double kFloatShare = 1e-4;
/// A position is quiet if its peak is this many times below that of its neighbours together.
constexpr double kQuietFactor = 32;

/// Returns the error that is allowed for floats of this magnitude.
double allowedError(double scale, ir::DataType type, const Rounding& rounding) {
  const auto [share, step, quantized] = rounding;
  if (quantized) return kQuantizedShare * scale;
  // A fixed point's steps excuse a small error, but never one as large as the values themselves.
  const double fourSteps = 4 * step;
  double allowed = share * scale + std::min(fourSteps, scale / 10);
  if (scale == 0) allowed = step > 0 ? fourSteps : 1e-7;
  // Half floats are computed in float32 and rounded once, where a reference may round at every step.
  const ir::DataTypeFacts& facts = factsOf(type);
  if (facts.narrowFloat && facts.bits == 16) allowed += std::ldexp(scale, 1 - facts.narrowFloat->mantissaBits);
  return allowed;
}

/// The elements at one position of an axis, or at several.
struct Slab {
  double peak = 0;
  int64_t nonzero = 0;
  bool hasNegatives = false;

  void add(const Slab& other) {
    peak = std::max(peak, other.peak);
    nonzero += other.nonzero;
    hasNegatives = hasNegatives || other.hasNegatives;
  }
  bool mayBeScores() const { return peak <= 1 && !hasNegatives; }
};

Slab slabOf(double value) {
  return std::isfinite(value) ? Slab{std::abs(value), value != 0 ? 1 : 0, value < 0} : Slab{};
}

Slab unionOf(std::span<const Slab> slabs) {
  Slab all;
  for (const Slab& slab : slabs) all.add(slab);
  return all;
}

/// Gives each position the peak of the part that it lies in. A run of quiet positions is a part unless chance explains
/// it, as it does a logit or two near zero.
void findParts(std::span<const Slab> slabs, std::span<double> scales) {
  constexpr double kLeastChance = 1e-6;
  const Slab whole = unionOf(slabs);
  std::ranges::fill(scales, whole.peak);
  // The tail of a distribution is no part of its own.
  if (whole.mayBeScores()) return;
  const auto isLoud = [&](const Slab& slab) { return slab.peak * kQuietFactor > whole.peak; };
  for (auto first = std::ranges::find_if_not(slabs, isLoud); first != slabs.end();) {
    const std::span run(first, std::find_if(first, slabs.end(), isLoud));
    const std::span runScales = scales.subspan(first - slabs.begin(), run.size());
    const Slab part = unionOf(run);
    const bool isAtAnEnd = first == slabs.begin() || std::ssize(run) == slabs.end() - first;
    const bool isDense = std::ranges::all_of(run, [](const Slab& slab) { return slab.nonzero > 0; });
    if (part.nonzero > 0 && std::pow(4 * part.peak / whole.peak, part.nonzero) < kLeastChance) {
      findParts(run, runScales);
    } else if (isAtAnEnd && isDense && part.mayBeScores() && whole.peak > kQuietFactor) {
      // One score after a box is too little evidence for its own peak, but no score is above 1.
      std::ranges::fill(runScales, 1);
    }
    first = std::find_if_not(first + std::ssize(run), slabs.end(), isLoud);
  }
}

/// Whether the values are multiples of one quantisation scale, so that a quiet part has no finer steps than the rest.
bool isEvenlySpaced(const std::vector<double>& values, double peak) {
  constexpr double kMostSteps = 255.5;
  double step = peak;
  for (const double value : values) step = value != 0 ? std::fmin(step, std::abs(value)) : step;
  const auto isWhole = [&](double value) { return std::abs(std::remainder(value / step, 1)) < 1e-4; };
  return peak < kMostSteps * step && std::ranges::all_of(values, isWhole);
}

/// Returns, for each element, the least peak of the parts that it lies in, along any axis.
std::vector<double> scalesOf(const ir::Tensor& tensor, const std::vector<double>& values, double peak) {
  std::vector<double> scales(values.size(), peak);
  const ir::Dims strides = ir::stridesOf(tensor.dims());
  for (size_t axis = 0; axis < strides.size(); ++axis) {
    const auto positionOf = [&](int64_t index) { return index / strides[axis] % tensor.dims()[axis]; };
    std::vector<Slab> slabs(tensor.dims()[axis]);
    for (int64_t index = 0; index < tensor.count(); ++index) slabs[positionOf(index)].add(slabOf(values[index]));
    std::vector<double> along(slabs.size());
    findParts(slabs, along);
    for (int64_t index = 0; index < tensor.count(); ++index)
      scales[index] = std::min(scales[index], along[positionOf(index)]);
  }
  return scales;
}

}  // namespace

double peakOf(const ir::Tensor& tensor) {
  double peak = 0;
  for (int64_t index = 0; index < tensor.count(); ++index) {
    if (std::isfinite(tensor.real(index))) peak = std::max(peak, std::abs(tensor.real(index)));
  }
  return peak;
}

Rounding roundingOf(const backend::Manifest& manifest, const backend::TensorDescription& slot) {
  double share = manifest.formatOfFloats() == backend::formatWithoutFpu().name ? kBlockShare : kFloatShare;
  if (slot.isFixedPoint()) share = kStaticScaleShare;
  if (manifest.weights == "f16") share = std::max(share, kHalfWeightShare);
  const bool hasIntegerWeights = manifest.isQuantized() || manifest.weights.starts_with("int");
  return {share, slot.fixedPointStep(), hasIntegerWeights && (manifest.macs > 0 || !manifest.weights.empty())};
}

Tolerance toleranceOfWhole(const ir::TypedTensor& expected, const Rounding& rounding) {
  const ir::ElementType type = expected.values.type();
  if (isInteger(type))
    return {rounding.isQuantized && bytesOf(type) == 1 && type != ir::ElementType::Bool ? kQuantizedShare * 255 : 0};
  return {allowedError(peakOf(expected.values), expected.type, rounding)};
}

Tolerance toleranceOfParts(const ir::TypedTensor& expected, const Rounding& rounding) {
  Tolerance tolerance = toleranceOfWhole(expected, rounding);
  const double peak = peakOf(expected.values);
  if (isInteger(expected.values.type()) || peak == 0) return tolerance;
  const std::vector<double> values = expected.values.reals();
  if (rounding.isQuantized && isEvenlySpaced(values, peak)) return tolerance;
  // A quiet part may be what is left where large terms cancel, and then it has their rounding.
  const double least = allowedError(peak, expected.type, {rounding.share, rounding.step, false}) / 100;
  for (const double scale : scalesOf(expected.values, values, peak))
    tolerance.ofElements.push_back(std::max(allowedError(scale, expected.type, rounding), least));
  return tolerance;
}

}  // namespace onnx2rv::driver
