// Pruning leaves weights that are zero, and weight decay leaves some of 1e-30 beside others of 0.1.
//
// Faint weights only name the suspects. The group is then run on loud noise, and a channel goes if what varies in it is
// lost in the rounding of every sum that reads it. So a tiny channel stays where anything later amplifies it. Nothing
// is known of the inputs' scales, so a first run finds how much each channel counts, and in a second every input is
// loud enough to be heard in the sums. Integer sums round nothing away, and there only exact zeros count.
#include <algorithm>
#include <random>

#include "ir/extremes.h"
#include "ir/interpreter.h"
#include "ir/passes/channel_group.h"
#include "ir/passes/passes.h"

namespace onnx2rv::ir {
namespace {

/// Float32 rounds away a share of 2^-24. The rest is the margin for data that is unlike the noise.
constexpr double kFaint = 0x1p-40;
/// The noise makes products of this size, so that no ordinary bias keeps a Relu closed.
constexpr double kLoudness = 1024;

Contraction& layerOf(Instruction* instruction) { return std::get<Contraction>(instruction->operation); }
double faintShareOf(const Contraction& layer) { return layer.quantization ? 0 : kFaint; }

/// Calls `visit` with the output, the term and the value of each weight, less its zero point.
template <class Visit>
void visitWeights(const Contraction& layer, Visit visit) {
  const Tensor weights = layer.weights.constant();
  const auto zero = static_cast<double>(layer.quantization ? layer.quantization->weightZero : 0);
  const int64_t rows = weights.dims()[1];
  const int64_t columns = weights.dims()[2];
  for (int64_t row = 0; row < rows; ++row) {
    for (int64_t column = 0; column < columns; ++column) {
      const double weight = weights.real(row * columns + column) - zero;
      layer.outputsLast ? visit(column, row, weight) : visit(row, column, weight);
    }
  }
}

/// Returns the largest weight that meets each of `channels` input channels.
std::vector<double> largestByInput(const Contraction& layer, int64_t channels) {
  std::vector<double> ofTerms(layer.reductionSize());
  visitWeights(
      layer, [&](int64_t, int64_t term, double weight) { ofTerms[term] = std::max(ofTerms[term], std::abs(weight)); });
  std::vector<double> largest(channels);
  for (int64_t term = 0; term < std::ssize(ofTerms); ++term)
    largest[term % channels] = std::max(largest[term % channels], ofTerms[term]);
  return largest;
}

/// Nothing is known of the scales of a dense layer's inputs, so each weight is compared with those of the same input.
std::vector<bool> faintFiltersOf(const Contraction& layer) {
  const std::vector<double> largest = largestByInput(layer, layer.input.dim(3) / layer.groups);
  std::vector<double> limits(layer.reductionSize());
  for (size_t term = 0; term < limits.size(); ++term)
    limits[term] = faintShareOf(layer) * largest[term % largest.size()];
  std::vector<bool> faint(layer.outputs(), true);
  visitWeights(layer, [&](int64_t output, int64_t term, double weight) {
    if (!(std::abs(weight) <= limits[term])) faint[output] = false;
  });
  return faint;
}

/// Each input is as loud as it must be to reach the channel that hears it best, where the channels have these `gains`.
/// Noise of the other sign opens the Relus that the first left closed. Of integers only the channels that no input
/// reaches are asked about, so any input will do.
Value noiseFor(const Contraction& layer, const std::vector<double>& gains, double sign) {
  if (layer.quantization)
    return Value(generateTensor(layer.input.type(), layer.input.dims(), [](int64_t) { return Number{}; }));
  constexpr double kLoudestInput = 1e36;
  std::vector<double> heard(layer.input.dim(3));
  visitWeights(layer, [&](int64_t output, int64_t term, double weight) {
    double& best = heard[term % heard.size()];
    best = std::max(best, std::abs(weight) * gains[output]);
  });
  std::minstd_rand random;  // NOLINT(cert-msc32-c,cert-msc51-cpp): a model compiles to the same code every time
  return Value(generateTensor(layer.input.type(), layer.input.dims(), [&](int64_t index) {
    const double share = 2.0 * static_cast<double>(random()) / std::minstd_rand::max() - 1;
    return Number{.real = sign * share * std::min(kLoudness / heard[index % heard.size()], kLoudestInput)};
  }));
}

class ChannelPruner {
 public:
  explicit ChannelPruner(const ChannelGroup& group) : group_(group) {}

  /// Returns whether any channel went.
  bool prune() && {
    for (const Instruction* maker : group_.makers) findQuietChannels(*maker);
    if (!hasSuspects() || !keepsChannelsApart(group_)) return false;

    std::vector<bool> matters(group_.channels);
    const double faintShare = faintShareOf(layerOf(group_.mixers.front()));
    if (faintShare > 0) {
      // A bias that is large beside the noise would hide a channel that real data opens.
      if (!runOnNoise(Biases::LeftOut)) return false;
      const std::vector<double> shares = sharesOfSums();
      for (int64_t channel = 0; channel < group_.channels; ++channel)
        matters[channel] = std::isfinite(shares[channel]) && shares[channel] > faintShare;
      if (std::ranges::count(matters, false) == 0) return false;
      learnGains(shares);
    }
    if (!runOnNoise(Biases::Added)) return false;
    const std::vector<double> shares = sharesOfSums();
    for (int64_t channel = 0; channel < group_.channels; ++channel) {
      if (!(shares[channel] <= faintShare)) matters[channel] = true;
    }
    if (std::ranges::count(matters, true) == 0) matters[0] = true;
    std::vector<int64_t> kept;
    for (int64_t channel = 0; channel < group_.channels; ++channel) {
      if (matters[channel]) kept.push_back(channel);
    }
    if (std::ssize(kept) == group_.channels) return false;
    for (Instruction* mixer : group_.mixers) foldIntoBias(*mixer, matters);
    keepChannels(group_, kept);
    return true;
  }

 private:
  struct Channel {
    /// Whether the data reaches it only through faint weights. It then varies no more than it does under noise.
    bool isQuiet = true;
    Extremes underNoise{};
    /// How much of the later sums a unit of it makes up, beside the channel of its tensor that makes up most.
    double gain = 1;
  };

  enum class Biases { LeftOut, Added };

  /// What a layer sees of a channel: a constant that its bias can take, and a bound on the rest.
  struct Reading {
    double constant;
    double swing;
  };

  void findQuietChannels(const Instruction& maker) {
    std::vector<Channel> channels(group_.channels);
    const auto inherit = [&](const Value& operand) {
      for (size_t channel = 0; tensors_.contains(operand) && channel < channels.size(); ++channel)
        channels[channel].isQuiet &= tensors_.at(operand)[channel].isQuiet;
    };
    if (const auto* layer = std::get_if<Contraction>(&maker.operation)) {
      const std::vector<bool> faint = faintFiltersOf(*layer);
      for (size_t channel = 0; channel < channels.size(); ++channel)
        channels[channel].isQuiet = faint[channel] || (layer->groups > 1 && tensors_.at(layer->input)[channel].isQuiet);
      inherit(layer->residual);
    } else {
      std::ranges::for_each(operandsOf(maker), inherit);
    }
    tensors_.emplace(maker.result, std::move(channels));
  }

  bool hasSuspects() const {
    std::vector<bool> isSuspect(group_.channels, true);
    for (Instruction* mixer : group_.mixers) {
      const Contraction& layer = layerOf(mixer);
      const std::vector<double> largest = largestByInput(layer, group_.channels);
      const double limit = faintShareOf(layer) * std::ranges::max(largest);
      for (size_t channel = 0; channel < largest.size(); ++channel) {
        if (largest[channel] > limit && !tensors_.at(layer.input)[channel].isQuiet) isSuspect[channel] = false;
      }
    }
    return std::ranges::count(isSuspect, true) > 0;
  }

  /// Returns false if something fails, or is no finite number.
  bool runOnNoise(Biases biases) {
    for (auto& [tensor, channels] : tensors_) {
      for (Channel& channel : channels) channel.underNoise = {};
    }
    return runOnNoise(biases, 1) && runOnNoise(biases, -1);
  }

  bool runOnNoise(Biases biases, double sign) {
    Substitution contents;
    for (const Instruction* maker : group_.makers) {
      std::vector<Channel>& channels = tensors_.at(maker->result);
      Instruction trial = contents(*maker);
      if (auto* layer = std::get_if<Contraction>(&trial.operation)) {
        std::vector<double> gains(channels.size());
        std::ranges::transform(channels, gains.begin(), &Channel::gain);
        if (layer->groups == 1) layer->input = noiseFor(*layer, gains, sign);
        if (biases == Biases::LeftOut) layer->bias = {};
      }
      const std::optional<Tensor> result = evaluateConstant(trial);
      if (!result) return false;
      contents.add(maker->result, Value(*result));
      for (int64_t index = 0; index < result->count(); ++index) {
        if (!std::isfinite(result->real(index))) return false;
        channels[index % group_.channels].underNoise.include(result->real(index));
      }
    }
    return true;
  }

  void learnGains(const std::vector<double>& shares) {
    for (auto& [tensor, channels] : tensors_) {
      for (size_t index = 0; index < channels.size(); ++index) {
        const double gain = shares[index] / channels[index].underNoise.peak();
        channels[index].gain = std::isfinite(gain) ? gain : 0;
      }
      const double largest = std::ranges::max(channels, {}, &Channel::gain).gain;
      for (Channel& channel : channels) channel.gain = largest > 0 ? channel.gain / largest : 1;
    }
  }

  std::vector<Reading> readingsOf(const Instruction& mixer) const {
    const auto& layer = std::get<Contraction>(mixer.operation);
    const bool hasBias = !layer.quantization || !layer.quantization->multipliers.empty();
    const bool takesConstants = hasBias && !readsPadding(layer, mixer.result);
    const auto zero = static_cast<double>(layer.quantization ? layer.quantization->inputZero : 0);
    std::vector<Reading> readings;
    for (const auto& [isQuiet, seen, gain] : tensors_.at(layer.input)) {
      const Extremes centred{seen.low - zero, seen.high - zero};
      if (isQuiet && takesConstants) {
        readings.push_back({centred.low, centred.high - centred.low});
      } else if (isQuiet || (centred.peak() > 0 && !layer.quantization)) {
        readings.push_back({0, centred.peak()});
      } else {
        readings.push_back({0, INFINITY});
      }
    }
    return readings;
  }

  /// Returns the largest share that each channel has of any sum that reads it. It is infinite where nothing is known.
  std::vector<double> sharesOfSums() const {
    std::vector<double> shares(group_.channels);
    for (Instruction* mixer : group_.mixers) {
      const Contraction& layer = layerOf(mixer);
      const std::vector<Channel>& channels = tensors_.at(layer.input);
      std::vector<double> sumSizes(layer.outputs());
      visitWeights(layer, [&](int64_t output, int64_t term, double weight) {
        const Extremes& seen = channels[term % group_.channels].underNoise;
        sumSizes[output] += std::abs(weight) * (seen.high - seen.low);
      });
      const std::vector<Reading> readings = readingsOf(*mixer);
      visitWeights(layer, [&](int64_t output, int64_t term, double weight) {
        const double swing = readings[term % group_.channels].swing;
        if (weight == 0 || swing == 0) return;
        double& share = shares[term % group_.channels];
        share =
            std::isfinite(sumSizes[output]) ? std::max(share, std::abs(weight) * swing / sumSizes[output]) : INFINITY;
      });
    }
    return shares;
  }

  void foldIntoBias(Instruction& mixer, const std::vector<bool>& matters) const {
    Contraction& layer = layerOf(&mixer);
    const std::vector<Reading> readings = readingsOf(mixer);
    std::vector<double> sums = layer.bias ? layer.bias.constant().reals() : std::vector<double>(layer.outputs());
    visitWeights(layer, [&](int64_t output, int64_t term, double weight) {
      if (!matters[term % group_.channels]) sums[output] += weight * readings[term % group_.channels].constant;
    });
    if (layer.quantization) {
      for (size_t output = 0; output < layer.quantization->offsets.size(); ++output)
        layer.quantization->offsets[output] += sums[output] * layer.quantization->multipliers[output];
    } else {
      layer.bias = Value(Tensor::ofReals(layer.input.type(), {layer.outputs()}, sums));
    }
  }

  const ChannelGroup& group_;
  std::unordered_map<Value, std::vector<Channel>> tensors_;
};

/// Returns whether any channel went.
bool pruneGroupsOf(Function& function, const std::vector<Instruction*>& layers) {
  ChannelGroupFinder finder(function);
  bool pruned = false;
  for (const Instruction* layer : layers) {
    if (const std::optional<ChannelGroup> group = finder.groupOf(*layer)) pruned |= ChannelPruner(*group).prune();
  }
  return pruned;
}

}  // namespace

Function removeDeadChannels(Function function) {
  std::vector<Instruction*> layers;
  for (BasicBlock& block : function.blocks) {
    for (Instruction& instruction : block.instructions) {
      if (std::holds_alternative<Contraction>(instruction.operation)) layers.push_back(&instruction);
    }
  }
  // An output that goes may have been the only one to weigh some input, and an input that goes may have been the only
  // one to reach some output. So the first sweep runs backwards and the second forwards.
  if (pruneGroupsOf(function, {layers.rbegin(), layers.rend()})) pruneGroupsOf(function, layers);
  return function;
}

}  // namespace onnx2rv::ir
