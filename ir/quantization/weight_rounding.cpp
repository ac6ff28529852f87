// An output's error is e'He, where e holds the errors of its weights and H is the covariance of the inputs. With
// H = R'R for an upper triangular R, that is a sum of squares of which the k-th has only the weights from the k-th on.
// So the weights are rounded from the last to the first, each to the step that makes its own square least. This is the
// method of GPTQ (Frantar and others, 2022).
#include "ir/quantization/weight_rounding.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <numeric>

#include "ir/weights.h"
#include "support/dense_loops.h"
#include "support/rounding.h"

namespace onnx2rv::ir {
namespace {

/// The time grows with the square of the terms that are rounded together.
constexpr int64_t kMostTermsTogether = 640;
constexpr int64_t kTermsInBlock = 32;

/// What is known of the inputs that meet a run of terms.
class InputMoments {
 public:
  /// The terms begin at `first` in each row.
  InputMoments(const std::vector<LayerInputs::Row>& rows, int64_t first, int64_t count)
      : count_(count), means_(count), order_(count), factor_(count * count) {
    std::iota(order_.begin(), order_.end(), 0);
    double total = 0;
    for (const auto& [values, weight] : rows) {
      total += weight;
      for (int64_t term = 0; term < count; ++term) means_[term] += weight * values[first + term];
    }
    for (double& mean : means_) mean /= total;
    std::vector<double> variances(count);
    for (const auto& [values, weight] : rows) {
      for (int64_t term = 0; term < count; ++term)
        variances[term] += weight * std::pow(values[first + term] - means_[term], 2);
    }
    // The terms that matter most are rounded first, while there are others left to make up for them.
    std::ranges::stable_sort(order_, {}, [&](int64_t term) { return variances[term]; });
    addCovariances(rows, first);
    // Few rows show correlations that are only chance, and those count for less the more the diagonal is raised.
    decompose(0.01 + static_cast<double>(count) / static_cast<double>(rows.size()));
  }

  double meanOf(int64_t term) const { return means_[term]; }
  /// Returns the term at a position of the order.
  int64_t termAt(int64_t position) const { return order_[position]; }

  /// Returns how far a weight should move to make up for the `errors` at the later positions.
  double correctionAt(int64_t position, const std::vector<double>& errors) const {
    const double* row = &factor_[position * count_ + position];
    return row[0] > 0 ? dotProduct(row + 1, errors.data() + position + 1, count_ - position - 1) / row[0] : 0;
  }

 private:
  void addCovariances(const std::vector<LayerInputs::Row>& rows, int64_t first) {
    // With each term's values side by side, a covariance is one long product.
    const int64_t length = std::ssize(rows);
    std::vector<double> centred(count_ * length);
    for (int64_t row = 0; row < length; ++row) {
      const double root = std::sqrt(rows[row].weight);
      for (int64_t position = 0; position < count_; ++position) {
        const int64_t term = order_[position];
        centred[position * length + row] = root * (rows[row].values[first + term] - means_[term]);
      }
    }
    for (int64_t one = 0; one < count_; ++one) {
      for (int64_t other = one; other < count_; ++other)
        factor_[one * count_ + other] = dotProduct(&centred[one * length], &centred[other * length], length);
    }
  }

  /// This is Cholesky's decomposition, in place. A term whose input never changes keeps a row of zeros.
  void decompose(double damping) {
    for (int64_t position = 0; position < count_; ++position) factor_[position * (count_ + 1)] *= 1 + damping;
    for (int64_t position = 0; position < count_; ++position) {
      double* row = &factor_[position * count_];
      const double reciprocal = row[position] > 0 ? 1 / std::sqrt(row[position]) : 0;
      for (int64_t column = position; column < count_; ++column) row[column] *= reciprocal;
      for (int64_t later = position + 1; later < count_; ++later)
        addMultiple(&factor_[later * (count_ + 1)], -row[later], row + later, count_ - later);
    }
  }

  int64_t count_;
  std::vector<double> means_;
  std::vector<int64_t> order_;
  /// This is R, by the positions of the order.
  std::vector<double> factor_;
};

class IntegerRounder {
 public:
  IntegerRounder(const Contraction& layer, DataType type, bool inBlocks)
      : layer_(layer),
        weights_(layer.weights.constant()),
        type_(type),
        outputs_(layer.outputs()),
        terms_(layer.reductionSize()),
        termStride_(layer.weightIndex(0, 0, 1)),
        blockLength_(inBlocks && terms_ >= 2 * kTermsInBlock ? kTermsInBlock : terms_),
        blocks_(ceilDivide(terms_, blockLength_)),
        highest_(static_cast<double>(rangeOf(type).high)),
        // Eight bits are symmetric, as other runtimes have them. Four cannot spare a step.
        lowest_(type == DataType::Int8 ? -highest_ : -highest_ - 1),
        steps_(zeroedBytes(weights_.count())) {
    for (int64_t output = 0; output < weights_.count() / terms_; ++output) {
      for (int64_t block = 0; block < blocks_; ++block) scales_.push_back(scaleFor(output, block));
    }
    // An integer kernel scales an output alike in every set.
    if (blocks_ > 1) return;
    for (int64_t index = outputs_; index < std::ssize(scales_); ++index)
      scales_[index % outputs_] = std::max(scales_[index % outputs_], scales_[index]);
    for (int64_t index = outputs_; index < std::ssize(scales_); ++index) scales_[index] = scales_[index % outputs_];
  }

  void roundToNearest() {
    for (int64_t output = 0; output < weights_.count() / terms_; ++output) {
      const int64_t start = startOf(output);
      for (int64_t term = 0; term < terms_; ++term) round(output, start, term, 0);
    }
  }

  void roundFor(const LayerInputs& inputs) {
    const int64_t groupOutputs = outputs_ / layer_.groups;
    const int64_t together = ceilDivide(terms_, ceilDivide(terms_, kMostTermsTogether));
    biasCorrection_.resize(outputs_);
    for (int64_t group = 0; group < layer_.groups; ++group) {
      for (int64_t first = 0; first < terms_; first += together) {
        std::vector<double> errors(std::min(together, terms_ - first));
        const InputMoments moments(inputs.rows(), group * terms_ + first, std::ssize(errors));
        for (int64_t output = group * groupOutputs; output < (group + 1) * groupOutputs; ++output) {
          const int64_t start = startOf(output);
          for (int64_t position = std::ssize(errors); position-- > 0;) {
            const int64_t term = moments.termAt(position);
            errors[position] = round(output, start, first + term, moments.correctionAt(position, errors));
            biasCorrection_[output] += errors[position] * moments.meanOf(term);
          }
        }
      }
    }
  }

  RoundedWeights finish() && {
    const Tensor steps(ElementType::Int8, weights_.dims(), std::move(steps_));
    RoundedWeights rounded{Value(steps, encoding()), std::move(biasCorrection_)};
    if (blocks_ > 1) return rounded;
    rounded.scales = scales_;
    Contraction ofSteps = layer_;
    ofSteps.weights = Value(steps);
    rounded.largestSum = std::ranges::max(sumsOfMagnitudes(ofSteps));
    return rounded;
  }

 private:
  /// The outputs of all the sets count in turn.
  int64_t startOf(int64_t output) const { return layer_.weightIndex(output / outputs_, output % outputs_, 0); }
  double nearestStep(double steps) const { return std::clamp(std::nearbyint(steps), lowest_, highest_); }

  /// With four bits it pays to clip the largest weights.
  double scaleFor(int64_t output, int64_t block) const {
    std::vector<double> weights;
    const int64_t start = startOf(output);
    for (int64_t term = block * blockLength_; term < std::min((block + 1) * blockLength_, terms_); ++term)
      weights.push_back(weights_.real(start + term * termStride_));
    const auto [least, most] = std::ranges::minmax(weights);
    const double widest = std::max({most / highest_, least / lowest_, 1e-30});
    double best = widest;
    double leastError = INFINITY;
    for (int clipping = 0; type_ == DataType::Int4 && clipping < 12; ++clipping) {
      const double scale = widest * (1 - 0.05 * clipping);
      double error = 0;
      for (const double weight : weights) error += std::pow(weight - nearestStep(weight / scale) * scale, 2);
      if (error < leastError) {
        best = scale;
        leastError = error;
      }
    }
    // With its lowest bit set, a scale never makes a multiplier so simple that the kernel would have to break ties.
    return std::bit_cast<float>(std::bit_cast<uint32_t>(static_cast<float>(best)) | 1);
  }

  /// Returns what the rounded weight lacks.
  double round(int64_t output, int64_t start, int64_t term, double correction) {
    const int64_t index = start + term * termStride_;
    const double scale = scales_[output * blocks_ + term / blockLength_];
    const double weight = weights_.real(index);
    // A zero stays one, so that a pruned layer or a filter bank keeps its shape.
    const double step = weight == 0 ? 0 : nearestStep((weight + correction) / scale);
    writeNative(steps_.data(), index, static_cast<int8_t>(step));
    return weight - step * scale;
  }

  Encoding encoding() const {
    Encoding encoding{type_, scales_, Dims(scales_.size()), weights_.dims(), {1, 1, blockLength_}};
    if (layer_.outputsLast) {
      encoding.block = {1, blockLength_, 1};
      for (int64_t index = 0; index < std::ssize(scales_); ++index) {
        const int64_t set = index / (blocks_ * outputs_);
        encoding.scales[index] = scales_[(set * outputs_ + index % outputs_) * blocks_ + index / outputs_ % blocks_];
      }
    }
    return encoding.simplified();
  }

  const Contraction& layer_;
  Tensor weights_;
  DataType type_;
  int64_t outputs_;
  int64_t terms_;
  int64_t termStride_;
  int64_t blockLength_;
  int64_t blocks_;
  double highest_;
  double lowest_;
  /// These are by output, and then by block.
  std::vector<double> scales_;
  Bytes steps_;
  std::vector<double> biasCorrection_;
};

/// Bfloat16 stands in where the weights are too large for float16, or all so small that it would keep few bits.
Value toHalves(const Tensor& weights) {
  const double largest = largestMagnitudeIn(weights);
  const NarrowFloat& half = *factsOf(DataType::Float16).narrowFloat;
  const bool suitsHalf = largest <= half.largest() && largest >= half.smallestNormal();
  const DataType type = suitsHalf ? DataType::Float16 : DataType::BFloat16;
  const NarrowFloat& layout = *factsOf(type).narrowFloat;
  const auto rounded = [&](int64_t index) { return Number{.real = layout.decode(layout.encode(weights.real(index)))}; };
  return {generateTensor(ElementType::Float32, weights.dims(), rounded), {type}};
}

}  // namespace

RoundedWeights roundWeights(const Contraction& layer, const WeightFormat& format, const LayerInputs* inputs) {
  const auto isFinite = [](double sum) { return std::isfinite(sum); };
  if (!std::ranges::all_of(sumsOfMagnitudes(layer), isFinite)) return {layer.weights};
  if (format.type == DataType::Float16) return {toHalves(layer.weights.constant())};
  // A depthwise kernel takes a byte for each weight in any case.
  const DataType type = layer.groups > 1 && layer.isDepthwise() ? DataType::Int8 : format.type;
  IntegerRounder rounder(layer, type, format.inBlocks && type == DataType::Int4);
  if (inputs != nullptr && !inputs->rows().empty() && layer.weights.dim(0) == 1) {
    rounder.roundFor(*inputs);
  } else {
    rounder.roundToNearest();
  }
  return std::move(rounder).finish();
}

Value roundTable(const Value& table, const WeightFormat& format) {
  const Contraction rows{.input = {}, .weights = table.reshaped({1, table.dim(0), table.dim(1)})};
  return roundWeights(rows, format, nullptr).weights;
}

}  // namespace onnx2rv::ir
