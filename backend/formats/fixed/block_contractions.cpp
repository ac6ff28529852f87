#include "backend/formats/fixed/block_contractions.h"

#include <algorithm>

#include "ir/linear.h"

namespace onnx2rv::backend::fixed {
namespace {

using namespace ir;
using enum ElementType;

/// A contraction's inputs fill their words.
constexpr int kInputBits = 31;

Expr variableUpTo(int64_t bound, const Expr& tripCount) {
  return bound == 1 && tripCount.isLiteral() ? literal(Int32, 0) : variable(bound, tripCount);
}

class LayerWriter {
 public:
  LayerWriter(Rewriting& rewriting, const Contraction& contraction, const Value& result, BlockWeights weights)
      : rewriting_(rewriting), operation_(contraction), result_(result), weights_(std::move(weights)) {
    const Dims dims = contraction.input.dims();
    const Expr rows = lengthOf(Extent::upTo(result.dim(1), contraction.lengths.rows));
    const Expr inputRows = contraction.lengths.rows ? (rows - 1) * contraction.rows.stride + contraction.rows.span()
                                                    : literal(Int32, dims[1]);
    const Indices axes = variablesFor({Extent::upTo(dims[0], contraction.lengths.images), contraction.groups,
                                       Extent::upTo(dims[3] / contraction.groups, contraction.lengths.reductionSize),
                                       Extent::upTo(contraction.outputs(), contraction.lengths.outputs)});
    image_ = axes[0];
    group_ = axes[1];
    channel_ = axes[2];
    output_ = axes[3];
    inputPixel_ = variableUpTo(dims[1] * dims[2], inputRows * dims[2]);
    inputAddress_ = flatten({image_, inputPixel_, inputChannel()}, {dims[0], dims[1] * dims[2], dims[3]});

    // The rows of a matrix are often samples of their own. Those that already share an exponent gain nothing by
    // parting.
    const bool isMatrix = isPointwise(contraction, result) && dims[2] == 1 && contraction.groups == 1;
    const std::optional<Scaled> block = blockInput();
    rowsPerImage_ = isMatrix && (!block || block->exponent.dependsOn(inputPixel_)) ? dims[1] : 1;
    outputPixel_ = rowsPerImage_ > 1 ? inputPixel_ : variableUpTo(result.dim(1) * result.dim(2), rows * result.dim(2));
    row_ = rowsPerImage_ > 1 ? std::exchange(inputPixel_, literal(Int32, 0)) : literal(Int32, 0);
  }

  void write() {
    const Value inputs = scaleInputs();
    const Value sums = sumsOf(inputs);
    const int64_t pixels = result_.dim(1) * result_.dim(2);
    const Expr address = flatten({image_, outputPixel_, output_}, {result_.dim(0), pixels, result_.dim(3)});
    Expr sum;
    if (weights_.excessBits > 0) {
      sum = wideSum(inputs, sums, address);
    } else {
      const BlockLayout layout{samples(), pixels / rowsPerImage_, result_.dim(3), 1};
      const bool isFinished = !operation_.bias && !operation_.residual && !operation_.clamps() &&
                              !operation_.lengths.any() && layout.outer >= kLeastBlockSize &&
                              !rewriting_.floats.contains(result_);
      const Value unfinished = isFinished ? result_ : Value(Float32, result_.shape());
      rewriting_.blocks.emplace(unfinished, BlockTensor{sums, layout, exponentOfSums()});
      if (isFinished) return;
      sum = load(unfinished, address);
    }
    Nest nest{{image_, outputPixel_, output_}, address, withEpilogue(operation_, sum, address, output_)};
    std::erase_if(nest.axes, [](const Expr& axis) { return axis.isLiteral(); });
    rewriteCompute(rewriting_, {{}, {nest}}, result_, false);
  }

 private:
  int64_t samples() const { return result_.dim(0) * rowsPerImage_; }
  int64_t groupChannels() const { return operation_.input.dim(3) / operation_.groups; }
  Expr inputChannel() const { return group_ * groupChannels() + channel_; }
  Expr sample() const { return image_ * rowsPerImage_ + row_; }

  std::optional<Scaled> blockInput() const {
    const auto tensor = rewriting_.blocks.find(operation_.input);
    return tensor != rewriting_.blocks.end() ? std::optional(tensor->second.at(inputAddress_)) : std::nullopt;
  }

  /// Returns the inputs as mantissas, and keeps the ceiling of each sample's group, which sets their exponent.
  Value scaleInputs() {
    std::optional<Scaled> block = blockInput();
    const FloatFields fields(block ? toFloat(*block) : load(operation_.input, inputAddress_));
    if (block && block->exponent.dependsOn(inputPixel_)) block.reset();

    const Expr set = operation_.weights.dim(0) > 1 ? image_ : literal(Int32, 0);
    const Expr weighing = cast(weights_.channelExponents({set, inputChannel()}), Int32);
    const std::span pixels(&inputPixel_, 1);
    Expr ceiling = (block ? ceilingOf(*block, pixels) : ceilingOf(fields, pixels)) + weighing;
    if (!inputPixel_.isLiteral() && !channel_.isLiteral()) {
      // The channels are scanned in a nest of their own, which harts and lanes can share.
      const Dims dims{samples(), operation_.input.dim(3)};
      const Indices indices{sample(), inputChannel()};
      ceiling = rewriting_.appendNest(dims, {image_, group_, channel_}, flatten(indices, dims), ceiling)(indices);
    }
    const Expr ownCluster = weights_.clusters > 1 ? weights_.channelClusters({set, inputChannel()}) : literal(Int32, 0);
    const Expr cluster = variablesFor({weights_.clusters})[0];
    const Expr largest =
        reduceOver(Op::Maximum, select(equal(ownCluster, cluster), ceiling, kZeroExponent), {&channel_, 1});
    const Dims dims{samples(), operation_.groups, weights_.clusters};
    ceilings_ = rewriting_.appendNest(dims, {image_, row_, group_, cluster}, flatten({sample(), group_, cluster}, dims),
                                      max(largest, kZeroExponent));

    const Expr exponent = ceilings_({sample(), group_, ownCluster}) - kInputBits - weighing;
    const Expr mantissa = block ? shiftedTo(*block, exponent) : toMantissa(fields, exponent);
    // Where all channels are shifted alike, the elements can be taken in the order in which they lie.
    const bool byChannel = block || exponent.dependsOn(group_);
    const Indices axes = byChannel ? Indices{image_, row_, group_, channel_, inputPixel_}
                                   : Indices{image_, row_, inputPixel_, group_, channel_};
    return rewriting_.appendNest(operation_.input.dims(), axes, inputAddress_, mantissa);
  }

  Value sumsOf(const Value& inputs) {
    Contraction bare{.input = inputs,
                     .weights = weights_.mantissas,
                     .outputsLast = operation_.outputsLast,
                     .rows = operation_.rows,
                     .columns = operation_.columns,
                     .groups = operation_.groups,
                     .lengths = operation_.lengths,
                     .upperWords = true,
                     .tied = operation_.tied && !weights_.mantissas.isPlain(),
                     .rectified = operation_.rectified};
    return rewriting_.append({Int32, result_.shape()}, std::move(bare));
  }

  decltype(BlockTensor::exponentOf) exponentOfSums() const {
    const int64_t groupOutputs = operation_.outputs() / operation_.groups;
    const int64_t samplesPerSet = samples() / operation_.weights.dim(0);
    return [=, ceilings = ceilings_, weights = weights_](const Expr& sample, const Expr& output) {
      const Indices place{sample / samplesPerSet, output};
      const Expr cluster = weights.clusters > 1 ? weights.outputClusters(place) : literal(Int32, 0);
      return ceilings({sample, output / groupOutputs, cluster}) + (32 - kInputBits) +
             cast(weights.outputExponents(place), Int32);
    };
  }

  /// The sums have wrapped. A second contraction, of inputs that are small enough not to wrap, tells how often.
  Expr wideSum(const Value& inputs, const Value& sums, const Expr& address) {
    const int bits = weights_.excessBits;
    const Value smallInputs = rewriting_.appendNest(inputs.dims(), {image_, row_, inputPixel_, group_, channel_},
                                                    inputAddress_, load(inputs, inputAddress_) >> bits);
    const Expr rough = wide(load(sumsOf(smallInputs), address)) << bits;
    const Expr correction = load(sums, address) - cast(rough, Int32);
    return toFloat(narrowed(rough + wide(correction), exponentOfSums()(sample(), output_)));
  }

  Rewriting& rewriting_;
  const Contraction& operation_;
  const Value& result_;
  BlockWeights weights_;
  /// This is above 1 where each row is a sample. `row_` then runs over those, and the input's pixel is a literal.
  int64_t rowsPerImage_;
  Expr image_, row_, group_, channel_, inputPixel_, outputPixel_, output_;
  Expr inputAddress_;
  Value ceilings_;
};

}  // namespace

Expr withEpilogue(const Contraction& contraction, Expr sum, const Expr& address, const Expr& channel) {
  if (contraction.bias) sum = sum + load(contraction.bias, channel);
  if (contraction.residual) sum = sum + load(contraction.residual, address);
  return clamp(sum, contraction.low, contraction.high);
}

std::optional<BlockWeights> ContractionRewriter::constantWeightsOf(const Contraction& contraction, bool isWide) {
  Dims key = contraction.weights.dims();
  key.insert(key.end(),
             {contraction.groups, contraction.input.dim(3), contraction.outputsLast ? 1 : 0, isWide ? 1 : 0});
  std::vector<KnownWeights>& known = known_[contraction.weights];
  const auto same = std::ranges::find(known, key, &KnownWeights::key);
  if (same != known.end()) return same->weights;
  return known.emplace_back(KnownWeights{key, scaleConstantWeights(contraction, isWide)}).weights;
}

void ContractionRewriter::rewrite(const Contraction& contraction, const Value& result, bool isWide) {
  BlockWeights weights = contraction.weights.isConstant() ? constantWeightsOf(contraction, isWide).value()
                                                          : scaleComputedWeights(rewriting_, contraction);
  LayerWriter(rewriting_, contraction, result, std::move(weights)).write();
}

}  // namespace onnx2rv::backend::fixed
