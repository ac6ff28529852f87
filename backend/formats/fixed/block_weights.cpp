#include "backend/formats/fixed/block_weights.h"

#include <algorithm>
#include <bit>
#include <cmath>

#include "backend/formats/fixed/balancing.h"
#include "ir/linear.h"
#include "ir/packed_constants.h"
#include "ir/weights.h"

namespace onnx2rv::backend::fixed {
namespace {

using namespace ir;
using enum ElementType;

/// Scales the weights of one group of one set after another.
class ConstantScaler {
 public:
  ConstantScaler(const Contraction& contraction, bool fillsWords)
      : contraction_(contraction),
        weights_(contraction.weights.constant()),
        fillsWords_(fillsWords),
        groupChannels_(contraction.input.dim(3) / contraction.groups),
        groupOutputs_(contraction.outputs() / contraction.groups),
        packing_(packingOf(contraction.weights)),
        mantissas_(zeroedBytes(4 * weights_.count())) {}

  std::optional<BlockWeights> scale() && {
    const int64_t sets = weights_.dims()[0];
    for (int64_t set = 0; set < sets; ++set) {
      for (int64_t group = 0; group < contraction_.groups; ++group) {
        if (!scaleGroup(set, group * groupOutputs_)) return std::nullopt;
      }
    }
    const auto tableOf = [&](ElementType type, const std::vector<int64_t>& entries) {
      return Value(Tensor::ofIntegers(type, {sets, std::ssize(entries) / sets}, entries));
    };
    const Value narrow = narrowMantissas();
    return BlockWeights{narrow ? narrow : Value(Tensor(Int32, weights_.dims(), std::move(mantissas_))),
                        tableOf(Int16, channelExponents_),
                        tableOf(Int16, outputExponents_),
                        excessBits_,
                        clusters_.count,
                        tableOf(Int32, clusters_.ofColumns),
                        tableOf(Int32, clusters_.ofRows)};
  }

 private:
  /// Returns narrow weights as they are stored, with the powers of two among their scales.
  Value narrowMantissas() const {
    if (!packing_) return {};
    const auto powersOf = [&](const std::vector<int64_t>& exponents) {
      // An output or a channel whose weights are all zero can have any factor.
      return Value(generateTensor(Float64, {std::ssize(exponents)}, [&](int64_t index) {
        const auto exponent = static_cast<int>(exponents[index]);
        return Number{.real = exponent == kZeroExponent ? 1 : std::ldexp(1.0, -exponent)};
      }));
    };
    const Value ofOutputs = powersOf(outputExponents_);
    const Value ofChannels = powersOf(channelExponents_);
    return rescaledWeights(contraction_, [&](const WeightPlace& place) {
      const Expr ofOutput = load(ofOutputs, place.set * contraction_.outputs() + place.output);
      if (ofChannels.uniformValue()) return ofOutput * ofChannels.uniformValue()->real;
      return ofOutput * load(ofChannels, place.set * contraction_.input.dim(3) + place.channel);
    });
  }

  template <class Visit>
  void forEachWeight(int64_t set, int64_t output, Visit visit) const {
    const int64_t stride = contraction_.weightIndex(0, 0, 1);
    const int64_t taps = contraction_.rows.size * contraction_.columns.size;
    int64_t index = contraction_.weightIndex(set, output, 0);
    for (int64_t tap = 0; tap < taps; ++tap) {
      for (int64_t channel = 0; channel < groupChannels_; ++channel, index += stride) visit(index, channel);
    }
  }

  bool scaleGroup(int64_t set, int64_t firstOutput) {
    Magnitudes magnitudes{groupOutputs_, groupChannels_};
    bool isFinite = true;
    for (int64_t row = 0; row < groupOutputs_; ++row) {
      forEachWeight(set, firstOutput + row, [&](int64_t index, int64_t channel) {
        const double weight = weights_.real(index);
        int16_t& largest = magnitudes.exponents[row * groupChannels_ + channel];
        isFinite = isFinite && std::isfinite(weight);
        if (weight != 0 && isFinite) largest = std::max(largest, static_cast<int16_t>(std::ilogb(weight)));
      });
    }
    std::optional<Balance> balance = isFinite ? balanceColumns(magnitudes) : std::nullopt;
    if (!balance) return false;
    // A channel whose integers are all small is already too coarse to gain from this, and its block needs one scale.
    constexpr int kWithinSteps = -5;
    for (int& exponent : balance->exponents) {
      if (packing_ && !packing_->holdsFloats() && exponent >= kWithinSteps) exponent = 0;
    }
    clusters_.count = std::max(clusters_.count, balance->clusters.count);
    std::ranges::copy(balance->clusters.ofColumns, std::back_inserter(clusters_.ofColumns));
    std::ranges::copy(balance->clusters.ofRows, std::back_inserter(clusters_.ofRows));
    std::vector<double> factors;
    for (const int exponent : balance->exponents) {
      channelExponents_.push_back(exponent);
      factors.push_back(std::ldexp(1.0, -exponent));
    }
    for (int64_t row = 0; row < groupOutputs_; ++row) scaleOutput(set, firstOutput + row, factors);
    return true;
  }

  void scaleOutput(int64_t set, int64_t output, const std::vector<double>& factors) {
    double sum = 0;
    double largest = 0;
    forEachWeight(set, output, [&](int64_t index, int64_t channel) {
      const double size = std::abs(weights_.real(index)) * factors[channel];
      sum += size;
      largest = std::max(largest, size);
    });
    if (sum == 0) return outputExponents_.push_back(kZeroExponent);
    // Rounding may add a little to each weight and to each product.
    const double room = std::max(0x1p31 - 256 - 16 * static_cast<double>(contraction_.reductionSize()), 0x1p30);
    const int fraction = std::ilogb(room / (fillsWords_ ? largest : sum));
    const double scale = std::ldexp(1.0, fraction);
    excessBits_ = std::max(excessBits_, -std::ilogb(room / (sum * scale)));
    outputExponents_.push_back(-fraction);
    forEachWeight(set, output, [&](int64_t index, int64_t channel) {
      writeNative(mantissas_.data(), index,
                  static_cast<int32_t>(std::lround(weights_.real(index) * factors[channel] * scale)));
    });
  }

  const Contraction& contraction_;
  Tensor weights_;
  bool fillsWords_;
  int64_t groupChannels_;
  int64_t groupOutputs_;
  std::optional<Packing> packing_;
  Bytes mantissas_;
  std::vector<int64_t> channelExponents_;
  std::vector<int64_t> outputExponents_;
  Clusters clusters_;
  int excessBits_ = 0;
};

}  // namespace

std::optional<BlockWeights> scaleConstantWeights(const Contraction& contraction, bool fillsWords) {
  return ConstantScaler(contraction, fillsWords).scale();
}

BlockWeights scaleComputedWeights(Rewriting& rewriting, const Contraction& contraction) {
  const Dims dims = contraction.weights.dims();
  const int64_t sets = dims[0];
  const int64_t channels = contraction.input.dim(3);
  const int64_t groupChannels = channels / contraction.groups;
  const int64_t groupOutputs = contraction.outputs() / contraction.groups;
  const ContractionLengths& lengths = contraction.lengths;
  const Indices axes =
      variablesFor({Extent::upTo(sets, sets > 1 ? lengths.images : Value()), contraction.groups,
                    Extent::upTo(groupOutputs, lengths.outputs), contraction.rows.size * contraction.columns.size,
                    Extent::upTo(groupChannels, lengths.reductionSize)});
  const auto& [set, group, output, tap, channel] = std::tie(axes[0], axes[1], axes[2], axes[3], axes[4]);
  const Indices ofOutput{set, group * groupOutputs + output};
  const Indices ofChannel{set, group * groupChannels + channel};
  const Expr term = tap * groupChannels + channel;
  const Expr address =
      flatten(contraction.outputsLast ? Indices{set, term, ofOutput[1]} : Indices{set, ofOutput[1], term}, dims);
  const FloatFields weight(load(contraction.weights, address));

  // This is the cautious choice of balancing.h, in which each channel has the most that it counts for any output.
  const int guardBits = static_cast<int>(std::bit_width(static_cast<uint64_t>(contraction.reductionSize())));
  const Dims outputDims{sets, contraction.outputs()};
  const Value outputExponents = rewriting.appendNest(outputDims, {set, group, output}, flatten(ofOutput, outputDims),
                                                     ceilingOf(weight, std::array{tap, channel}) + (guardBits - 31));
  const Expr share =
      select(equal(weight.biasedExponent(), 0), kZeroExponent, weight.exponent() - outputExponents(ofOutput));
  const Expr largestShare = max(reduceOver(Op::Maximum, share, std::array{output, tap}), kZeroExponent);
  const Value channelExponents = rewriting.appendNest({sets, channels}, {set, group, channel},
                                                      flatten(ofChannel, {sets, channels}), largestShare + guardBits);
  const Indices order = contraction.outputsLast ? Indices{set, tap, channel, group, output} : axes;
  const Expr mantissa = toMantissa(weight, channelExponents(ofChannel) + outputExponents(ofOutput));
  return {rewriting.appendNest(dims, order, address, mantissa), channelExponents, outputExponents};
}

Expr toMantissa(const FloatFields& x, const Expr& exponent) {
  const Expr size = x.normalSignificand() >> min(exponent + 157 - x.biasedExponent(), 31);
  return withSign(select(equal(x.biasedExponent(), 0), 0, size), x.sign());
}

}  // namespace onnx2rv::backend::fixed
