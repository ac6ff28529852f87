#include "ir/quantization/judge.h"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "ir/extremes.h"

namespace onnx2rv::ir {
namespace {

/// This stands for the error of a run that failed, or gave a NaN, as a multiple of the expected squares.
constexpr double kRuined = 100;

/// Returns a group's number for each position. Groups are apart where no peak lies within a factor of 8 of another's.
std::vector<int> groupsByScale(const std::vector<Extremes>& ranges) {
  constexpr double kGap = 8;
  // A logit may stay near zero by chance. It then moves as much as the others do, and only a far wider gap parts them.
  constexpr double kWideGap = 64;
  constexpr double kGapInMovement = 3;
  // Scores have one scale, even that of a class which calibration never saw. So has whatever is always zero.
  std::vector<double> peaks;
  double ofScores = 0;
  const auto isScore = [](const Extremes& range) { return range.low >= 0 && range.high <= 1; };
  for (const Extremes& range : ranges) {
    peaks.push_back(std::max(range.peak(), 0.0));
    if (isScore(range)) ofScores = std::max(ofScores, peaks.back());
  }
  for (size_t position = 0; position < ranges.size(); ++position) {
    if (isScore(ranges[position])) peaks[position] = ofScores;
  }
  std::vector<size_t> order(ranges.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::stable_sort(order, std::greater(), [&](size_t position) { return peaks[position]; });
  std::vector<int> groups(ranges.size());
  const auto movementAt = [&](size_t rank) { return ranges[order[rank]].high - ranges[order[rank]].low; };
  for (size_t rank = 1; rank < order.size(); ++rank) {
    const double peak = peaks[order[rank]];
    const double movements = movementAt(rank) / movementAt(rank - 1);
    const bool movesAlike = movements < kGapInMovement && movements > 1 / kGapInMovement;
    const bool isApart = peak > 0 && peaks[order[rank - 1]] > (movesAlike ? kWideGap : kGap) * peak;
    groups[order[rank]] = groups[order[rank - 1]] + (isApart ? 1 : 0);
  }
  return groups;
}

}  // namespace

Judge::Judge(const Dataflow& dataflow, std::vector<Sample> expected) : expected_(std::move(expected)) {
  const std::vector<Port>& outputs = dataflow.function().outputs;
  for (size_t output = 0; output < outputs.size(); ++output) {
    if (!dataflow.isProbe(output) && elementCount(outputs[output].dims) > 0) addPartsOf(outputs[output], output);
  }
  for (Part& part : parts_) {
    for (const Sample& sample : expected_) {
      const Tensor& values = sample[part.output];
      double& size = part.sizes.emplace_back();
      for (int64_t index = 0, count = values.count(); index < count; ++index) {
        const double value = part.holdsLabels ? 1 : values.real(index);
        if (part.has(index) && std::isfinite(value)) size += value * value;
      }
    }
  }
}

void Judge::addPartsOf(const Port& port, size_t output) {
  // With fewer values at a position, its peak would be small by chance too often.
  constexpr int64_t kFewestValues = 8;
  const bool holdsLabels = port.type == ElementType::Bool || (isInteger(port.type) && bytesOf(port.type) >= 4);
  const int64_t count = elementCount(port.dims);
  const Dims strides = stridesOf(port.dims);
  int64_t stride = 1;
  std::vector<int> groups{0};
  for (size_t axis = 0; isFloat(port.type) && axis < port.dims.size(); ++axis) {
    const int64_t extent = port.dims[axis];
    if (extent == 1 || port.lengths[axis] || std::ssize(expected_) * (count / extent) < kFewestValues) continue;
    std::vector<Extremes> ranges(extent);
    for (const Sample& sample : expected_) {
      for (int64_t index = 0; index < count; ++index) {
        const double value = sample[output].real(index);
        if (std::isfinite(value)) ranges[index / strides[axis] % extent].include(value);
      }
    }
    if (std::vector<int> found = groupsByScale(ranges); std::ranges::max(found) > std::ranges::max(groups)) {
      groups = std::move(found);
      stride = strides[axis];
    }
  }
  for (int group = 0; group <= std::ranges::max(groups); ++group) {
    Part& part = parts_.emplace_back(Part{port.name, output, holdsLabels, stride, {}});
    for (const int own : groups) part.positions.push_back(own == group);
  }
}

double Judge::errorOf(const Part& part, const Tensor& actual, size_t sample) const {
  const Tensor& expected = expected_[sample][part.output];
  double error = 0;
  for (int64_t index = 0, count = expected.count(); index < count; ++index) {
    const double wanted = expected.real(index);
    const double got = actual.real(index);
    if (got == wanted || std::isnan(wanted) || !part.has(index)) continue;
    error += part.holdsLabels ? 1 : (got - wanted) * (got - wanted);
  }
  return std::isfinite(error) ? error : kRuined * part.sizes[sample];
}

PartErrors Judge::errorsOf(const std::vector<Sample>& returned, std::span<const size_t> samples) const {
  PartErrors errors;
  for (const Part& part : parts_) {
    std::vector<double>& ofPart = errors.emplace_back();
    for (size_t index = 0; index < samples.size(); ++index) {
      const Sample& actual = returned[index];
      ofPart.push_back(actual.empty() ? kRuined * part.sizes[samples[index]]
                                      : errorOf(part, actual[part.output], samples[index]));
    }
  }
  return errors;
}

double Judge::shareOf(size_t part, const std::vector<double>& errors, std::span<const size_t> samples) const {
  const std::vector<double>& sizes = parts_[part].sizes;
  // An output of zeros has no error to bear, and yet its share must be a number.
  const double least = std::max(1e-12 * std::ranges::max(sizes), 1e-60);
  double allErrors = 0;
  double allSizes = least;
  std::vector<double> shares;
  for (size_t index = 0; index < samples.size(); ++index) {
    allErrors += errors[index];
    allSizes += sizes[samples[index]];
    shares.push_back(errors[index] / std::max(sizes[samples[index]], least));
  }
  const auto fourInFive = shares.begin() + (4 * std::ssize(shares) + 4) / 5 - 1;
  std::ranges::nth_element(shares, fourInFive);
  const double share = std::max(allErrors / allSizes, *fourInFive);
  return parts_[part].holdsLabels ? share : std::sqrt(share);
}

}  // namespace onnx2rv::ir
