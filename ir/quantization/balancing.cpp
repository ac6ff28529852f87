#include "ir/quantization/balancing.h"

#include <algorithm>
#include <cmath>

#include "ir/extremes.h"
#include "ir/linear.h"
#include "ir/weights.h"

namespace onnx2rv::ir {
namespace {

/// These hold one number for each channel.
using PerChannel = std::vector<double>;

struct ChannelStatistics {
  std::vector<Extremes> extremes;
  PerChannel sums = PerChannel(extremes.size());
  PerChannel squares = PerChannel(extremes.size());
  double pixels = 0;

  void observe(const Tensor& tensor) {
    for (int64_t index = 0, count = tensor.count(); index < count; ++pixels) {
      for (size_t channel = 0; channel < extremes.size(); ++channel) {
        const double value = tensor.real(index++);
        extremes[channel].include(value);
        sums[channel] += value;
        squares[channel] += value * value;
      }
    }
  }

  double meanSquareAround(size_t channel, double centre) const {
    return std::max((squares[channel] - 2 * centre * sums[channel]) / pixels + centre * centre, 0.0);
  }
  bool areFinite() const {
    return pixels > 0 && std::ranges::all_of(squares, [](double sum) { return std::isfinite(sum); });
  }
};

/// The layers read (x - centre) / factor in place of x.
struct ChannelBalance {
  PerChannel factors;
  PerChannel centres = PerChannel(factors.size());
  double headroom = 1;
};

/// Calls `visit` with the output, the input channel and the value of each weight, in the order in which they lie.
template <class Visit>
void forEachWeight(const Contraction& layer, Visit visit) {
  const Tensor weights = layer.weights.constant();
  const Dims& dims = weights.dims();
  const int64_t groupChannels = layer.input.dim(3) / layer.groups;
  const int64_t groupOutputs = layer.outputs() / layer.groups;
  for (int64_t row = 0; row < dims[0] * dims[1]; ++row) {
    for (int64_t column = 0; column < dims[2]; ++column) {
      const int64_t output = layer.outputsLast ? column : row % dims[1];
      const int64_t term = layer.outputsLast ? row % dims[1] : column;
      visit(output, output / groupOutputs * groupChannels + term % groupChannels, weights.real(row * dims[2] + column));
    }
  }
}

/// Returns the power of the rounding noise in the layer's outputs, each as a share of its own signal.
double noiseOf(const Contraction& layer, const ChannelStatistics& input, const ChannelBalance& balance,
               const Resolution& resolution) {
  Extremes range{0, 0};
  PerChannel powers;
  PerChannel signals;
  for (size_t channel = 0; channel < balance.factors.size(); ++channel) {
    const auto [factor, centre] = std::pair(balance.factors[channel], balance.centres[channel]);
    range.include((input.extremes[channel].low - centre) / factor);
    range.include((input.extremes[channel].high - centre) / factor);
    powers.push_back(input.meanSquareAround(channel, centre) / (factor * factor));
    // The part of a feature that never changes is no signal.
    const auto [low, high] = input.extremes[channel];
    signals.push_back(input.meanSquareAround(channel, std::clamp(0.0, low, high)));
  }
  struct Output {
    double signal = 0;
    double squaredWeights = 0;
    double largestWeight = 0;
    double inputPower = 0;
  };
  std::vector<Output> outputs(layer.outputs());
  forEachWeight(layer, [&](int64_t output, int64_t channel, double weight) {
    const double balanced = weight * balance.factors[channel];
    Output& sums = outputs[output];
    sums.signal += weight * weight * signals[channel];
    sums.squaredWeights += balanced * balanced;
    sums.largestWeight = std::max(sums.largestWeight, std::abs(balanced));
    sums.inputPower += powers[channel];
  });
  double noise = 0;
  for (const Output& output : outputs) {
    const double ofInputs =
        std::pow(balance.headroom * (range.high - range.low) / resolution.inputSteps, 2) * output.squaredWeights;
    const double ofWeights = std::pow(2 * output.largestWeight / resolution.weightSteps, 2) * output.inputPower;
    // An output that is nothing but noise counts for no more than that.
    if (output.signal > 0) noise += std::min((ofInputs + ofWeights) / output.signal, 12.0);
  }
  return noise;
}

/// Each channel's share of the largest product is split evenly between its inputs and its weights, as a root for each.
PerChannel factorsFor(const std::vector<const Instruction*>& layers, const PerChannel& peaks) {
  // A channel that calibration saw only faintly may yet be as loud as this, beside the loudest.
  constexpr double kLeastShare = 1.0 / 8;
  PerChannel reaches(peaks.size());
  for (const Instruction* layer : layers) {
    PerChannel largestProducts(contractionOf(*layer).outputs());
    forEachWeight(contractionOf(*layer), [&](int64_t output, int64_t channel, double weight) {
      largestProducts[output] = std::max(largestProducts[output], std::abs(weight) * peaks[channel]);
    });
    forEachWeight(contractionOf(*layer), [&](int64_t output, int64_t channel, double weight) {
      if (largestProducts[output] > 0)
        reaches[channel] = std::max(reaches[channel], std::abs(weight) / largestProducts[output]);
    });
  }
  const double loudest = std::ranges::max(peaks);
  PerChannel factors;
  for (size_t channel = 0; channel < peaks.size(); ++channel) {
    const double share = std::max(reaches[channel] * peaks[channel], kLeastShare);
    // What weight decay has left of a dead channel is not to be brought back.
    constexpr double kFaintest = 1e-20;
    const double factor = std::sqrt(share) / reaches[channel];
    factors.push_back(static_cast<float>(factor > kFaintest * loudest ? std::min(factor, loudest) : loudest));
  }
  return factors;
}

bool hasPadding(const Instruction& layer) {
  const Contraction& contraction = contractionOf(layer);
  return readsPadding(contraction, layer.result) || contraction.weights.dim(0) > 1;
}

/// Balancing stretches every channel until the few values that it has seen fill the range, so new data would go beyond
/// it. The largest of n normal values grows as the root of log n, and this makes room for that of several hundred.
/// Where the samples alone give a channel's spread, a few may also make that too small.
double headroomFor(const ChannelStatistics& statistics, bool knowsSpreads) {
  constexpr double kEnoughValues = 500;
  constexpr double kDoubtOfSpread = 10;
  const double values = std::clamp(statistics.pixels, 2.0, kEnoughValues);
  const double doubt = knowsSpreads ? 1 : 1 + kDoubtOfSpread * (1 / values - 1 / kEnoughValues);
  return doubt * std::sqrt(std::log(kEnoughValues) / std::log(values));
}

/// Returns the nest that gives each element of `source` a formula of its channel, within the lengths of `shape`.
Compute byChannel(const Shape& shape, const Value& source,
                  const std::function<Expr(const Expr&, const Expr&)>& formula) {
  Indices axes = variablesFor(shape);
  const Expr address = flatten(axes, boundsOf(shape));
  const Expr value = formula(load(source, address), axes.back());
  std::erase_if(axes, [](const Expr& axis) { return axis.isLiteral(); });
  return {{}, {{axes, address, value}}};
}

class ChannelBalancer {
 public:
  ChannelBalancer(const Dataflow& dataflow, const Resolution& resolution)
      : dataflow_(dataflow), resolution_(resolution) {
    for (const Instruction* layer : dataflow.layers()) {
      const Value& input = contractionOf(*layer).input;
      statistics_.try_emplace(input, ChannelStatistics{std::vector<Extremes>(input.dim(3))});
    }
    const auto followsLayer = [&](const Value& operand) { return afterLayers_.contains(operand); };
    for (const Instruction* instruction : dataflow.instructions()) {
      if (dataflow.isLayer(*instruction) || std::ranges::any_of(operandsOf(*instruction), followsLayer))
        afterLayers_.insert(instruction->result);
    }
  }

  void observe(const Value& value, const Tensor& contents) {
    if (const auto found = statistics_.find(value); found != statistics_.end()) found->second.observe(contents);
  }

  BalancedFunction balance() && {
    const auto always = [](const auto&) { return true; };
    const Selection selection = selectIntegers(dataflow_, always, always);
    for (const auto& [tensor, statistics] : statistics_) choose(tensor, statistics, selection);
    Function function = dataflow_.function();
    for (BasicBlock& block : function.blocks) rewrite(block);
    return {std::move(function), std::move(headrooms_)};
  }

 private:
  std::vector<const Instruction*> layersReading(const Value& tensor) const {
    std::vector<const Instruction*> layers = dataflow_.readersOf(tensor);
    std::erase_if(layers, [&](const Instruction* reader) { return !dataflow_.isLayer(*reader); });
    return layers;
  }

  /// Whether a layer makes the tensor, for layers alone, through nothing that a positive factor would not pass.
  bool canFold(const Value& tensor, int64_t channels) const {
    const Instruction* producer = dataflow_.definitionOf(tensor);
    if (producer == nullptr || !dataflow_.isLayer(*producer) || dataflow_.sharesWeights(*producer)) return false;
    const Contraction& layer = contractionOf(*producer);
    return layer.outputs() == channels && std::isinf(layer.high) && (layer.low == 0 || std::isinf(layer.low)) &&
           !dataflow_.leavesBlock(tensor) && layersReading(tensor).size() == dataflow_.readersOf(tensor).size();
  }

  /// A Relu that calibration seldom saw open has a small range by chance. Its layer's sums say what to expect of it.
  PerChannel spreadOfSums(const Contraction& layer) const {
    const ChannelStatistics& input = statistics_.at(layer.input);
    PerChannel spreads(layer.outputs());
    if (std::ssize(input.extremes) != layer.input.dim(3)) return spreads;
    forEachWeight(layer, [&](int64_t output, int64_t channel, double weight) {
      spreads[output] += weight * weight * input.meanSquareAround(channel, 0);
    });
    for (double& spread : spreads) spread = std::sqrt(spread);
    return spreads;
  }

  void choose(const Value& tensor, const ChannelStatistics& statistics, const Selection& selection) {
    const std::vector<const Instruction*> layers = layersReading(tensor);
    const int64_t channels = std::ssize(statistics.extremes);
    const bool folds = canFold(tensor, channels);
    const auto suits = [&](const Instruction* layer) {
      const Contraction& contraction = contractionOf(*layer);
      const bool knowsItsRows = folds || !contraction.lengths.rows || isPointwise(contraction, layer->result);
      return contraction.input.dim(3) == channels && !dataflow_.sharesWeights(*layer) && knowsItsRows;
    };
    if (!statistics.areFinite() || !std::ranges::all_of(layers, suits)) return;

    // A feature that stays far from zero, as a pressure does, spends its steps on that distance.
    const bool mayCentre = !folds && std::ranges::none_of(layers, [](auto* layer) { return hasPadding(*layer); });
    PerChannel peaks = folds ? spreadOfSums(contractionOf(*dataflow_.definitionOf(tensor))) : PerChannel(channels);
    PerChannel centres(channels);
    for (int64_t channel = 0; channel < channels; ++channel) {
      const auto [low, high] = statistics.extremes[channel];
      if (mayCentre && high > low && std::max(low, -high) > high - low)
        centres[channel] = static_cast<float>((low + high) / 2);
      peaks[channel] = std::max({peaks[channel], high - centres[channel], centres[channel] - low});
    }
    if (!(std::ranges::max(peaks) > 1e-25)) return;
    const ChannelBalance balance{factorsFor(layers, peaks), centres, headroomFor(statistics, folds)};
    // A nest cannot bring back what an earlier layer has rounded away, so there it can help only the weights.
    const bool isRoundedBefore = !folds && selection.bornAsIntegers.contains(tensor) && afterLayers_.contains(tensor);
    const Resolution resolution{isRoundedBefore ? INFINITY : resolution_.inputSteps, resolution_.weightSteps};
    double before = 0;
    double after = 0;
    for (const Instruction* layer : layers) {
      before += noiseOf(contractionOf(*layer), statistics, {PerChannel(channels, 1)}, resolution);
      after += noiseOf(contractionOf(*layer), statistics, balance, resolution);
    }
    // A nest costs little where the tensor is rounded from floats anyway. Elsewhere it makes floats of it.
    const double leastGain = folds ? 1.2 : selection.bornAsIntegers.contains(tensor) ? 32 : 2;
    if (!(before > leastGain * after)) return;
    balances_.emplace(tensor, balance);
    if (folds) folded_.emplace(tensor, tensor.like(tensor.shape()));
  }

  void rewrite(BasicBlock& block) {
    std::unordered_map<Value, Value> balanced = folded_;
    for (Instruction& instruction : std::exchange(block.instructions, {})) {
      const Value result = instruction.result;
      auto* layer = dataflow_.isLayer(instruction) ? &std::get<Contraction>(instruction.operation) : nullptr;
      if (layer != nullptr && balances_.contains(layer->input)) {
        const Value input = layer->input;
        if (!balanced.contains(input)) {
          block.instructions.push_back(divisionOf(*layer, instruction.origins));
          balanced.emplace(input, block.instructions.back().result);
        }
        headrooms_.emplace(balanced.at(input), balances_.at(input).headroom);
        scaleInputs(*layer, balances_.at(input));
        layer->input = balanced.at(input).reshaped(input.shape());
      }
      if (layer == nullptr || !folded_.contains(result)) {
        block.instructions.push_back(std::move(instruction));
        continue;
      }
      // Only a probe still reads the tensor as it was.
      const PerChannel& factors = balances_.at(result).factors;
      scaleOutputs(*layer, factors);
      const Value smaller = folded_.at(result).reshaped(result.shape());
      const Value table(Tensor::ofReals(result.type(), {std::ssize(factors)}, factors));
      const Compute restored = byChannel(resultShapeOf(*layer, result), smaller,
                                         [&](const Expr& x, const Expr& channel) { return x * load(table, channel); });
      block.instructions.push_back({smaller, *layer, instruction.origins});
      block.instructions.push_back({result, restored, instruction.origins});
    }
  }

  Instruction divisionOf(const Contraction& layer, const std::vector<Origin>& origins) const {
    const Value& input = layer.input;
    const ChannelBalance& balance = balances_.at(input);
    PerChannel reciprocals = balance.factors;
    for (double& factor : reciprocals) factor = 1 / factor;
    const Value factors(Tensor::ofReals(input.type(), {input.dim(3)}, reciprocals));
    const Value centres(Tensor::ofReals(input.type(), {input.dim(3)}, balance.centres));
    const bool isCentred = !centres.uniformValue() || centres.uniformValue()->real != 0;
    const Shape shape{Extent::upTo(input.dim(0), layer.lengths.images), Extent::upTo(input.dim(1), layer.lengths.rows),
                      input.dim(2), input.dim(3)};
    const auto divide = [&](const Expr& x, const Expr& channel) {
      return (isCentred ? x - load(centres, channel) : x) * load(factors, channel);
    };
    return {input.like(input.shape()), byChannel(shape, input, divide), origins};
  }

  static void scaleInputs(Contraction& layer, const ChannelBalance& balance) {
    std::vector<double> weights;
    std::vector<double> bias = layer.bias ? layer.bias.constant().reals() : std::vector<double>(layer.outputs());
    forEachWeight(layer, [&](int64_t output, int64_t channel, double weight) {
      weights.push_back(weight * balance.factors[channel]);
      bias[output] += weight * balance.centres[channel];
    });
    layer.weights = Value(Tensor::ofReals(layer.weights.type(), layer.weights.dims(), weights));
    layer.bias = Value(Tensor::ofReals(layer.weights.type(), {layer.outputs()}, bias));
  }

  static void scaleOutputs(Contraction& layer, const PerChannel& factors) {
    layer.weights = mapWeights(layer, layer.weights.type(),
                               [&](double weight, int64_t output) { return Number{.real = weight / factors[output]}; });
    if (!layer.bias) return;
    const Tensor bias = layer.bias.constant();
    layer.bias = Value(generateTensor(
        bias.type(), bias.dims(), [&](int64_t output) { return Number{.real = bias.real(output) / factors[output]}; }));
  }

  const Dataflow& dataflow_;
  Resolution resolution_;
  std::unordered_map<Value, ChannelStatistics> statistics_;
  std::unordered_map<Value, ChannelBalance> balances_;
  /// These tensors are divided in the layer that makes them, which then has this other result.
  std::unordered_map<Value, Value> folded_;
  ValueSet afterLayers_;
  Headrooms headrooms_;
};

}  // namespace

BalancedFunction balanceChannels(const Dataflow& dataflow, const std::vector<Sample>& samples,
                                 const Resolution& resolution, const Listener& listener) {
  ChannelBalancer balancer(dataflow, resolution);
  const auto observe = [&](const Value& value, const Tensor& contents) { balancer.observe(value, contents); };
  runSamples(dataflow.function(), samples, observe, "balancing channels", listener);
  return std::move(balancer).balance();
}

}  // namespace onnx2rv::ir
