#include "ir/passes/channel_group.h"

#include <algorithm>
#include <numeric>

#include "ir/linear.h"
#include "support/algorithms.h"

namespace onnx2rv::ir {
namespace {

class ChannelNarrower {
 public:
  ChannelNarrower(const ChannelGroup& group, std::span<const int64_t> kept) : channels_(group.channels), kept_(kept) {
    for (const Instruction* maker : group.makers)
      narrower_.emplace(maker->result, maker->result.like(narrowShapeOf(maker->result)));
  }

  /// Returns nothing if a nest mixes the channels.
  std::optional<Instruction> operator()(Instruction instruction) const {
    if (auto* layer = std::get_if<Contraction>(&instruction.operation)) {
      narrowLayer(*layer, narrower_.contains(instruction.result));
    } else {
      auto& compute = std::get<Compute>(instruction.operation);
      if (compute.initial && !narrower_.contains(compute.initial)) return std::nullopt;
      compute.initial = narrowView(compute.initial);
      for (Nest& nest : compute.nests) {
        std::optional<Nest> narrow = narrowNest(nest);
        if (!narrow) return std::nullopt;
        nest = std::move(*narrow);
      }
    }
    instruction.result = narrowView(instruction.result);
    return instruction;
  }

 private:
  int64_t narrowCount(int64_t count) const { return count / channels_ * std::ssize(kept_); }
  /// Returns where an element of the narrow tensor lay in the wide one.
  int64_t widePosition(int64_t position) const {
    return position / std::ssize(kept_) * channels_ + kept_[position % std::ssize(kept_)];
  }

  Shape narrowShapeOf(const Value& tensor) const {
    Dims dims = tensor.dims();
    const auto axis = std::find_if(dims.rbegin(), dims.rend(), [&](int64_t dim) { return dim % channels_ == 0; });
    if (axis == dims.rend()) return {narrowCount(tensor.count())};
    *axis = narrowCount(*axis);
    return shapeOf(dims);
  }

  Value narrowView(const Value& view) const {
    return narrower_.contains(view) ? narrower_.at(view).reshaped(narrowShapeOf(view)) : view;
  }

  Value narrowConstant(const Value& constant) const {
    const Tensor wide = constant.constant();
    return Value(generateTensor(wide.type(), {narrowCount(wide.count())},
                                [&](int64_t position) { return wide.at(widePosition(position)); }));
  }

  void narrowList(std::vector<double>& list) const {
    if (list.empty()) return;
    for (size_t position = 0; position < kept_.size(); ++position) list[position] = list[kept_[position]];
    list.resize(kept_.size());
  }

  void narrowLayer(Contraction& layer, bool losesOutputs) const {
    const bool losesTerms = layer.groups == 1 && narrower_.contains(layer.input);
    const int64_t outputs = losesOutputs ? std::ssize(kept_) : layer.outputs();
    const int64_t terms = losesTerms ? narrowCount(layer.reductionSize()) : layer.reductionSize();
    const Tensor wide = layer.weights.constant();
    const auto weightAt = [&](int64_t index) {
      const int64_t output = layer.outputsLast ? index % outputs : index / terms;
      const int64_t term = layer.outputsLast ? index / outputs : index % terms;
      return wide.at(
          layer.weightIndex(0, losesOutputs ? kept_[output] : output, losesTerms ? widePosition(term) : term));
    };
    const Dims dims = layer.outputsLast ? Dims{1, terms, outputs} : Dims{1, outputs, terms};
    layer.weights = Value(generateTensor(wide.type(), dims, weightAt));
    layer.input = narrowView(layer.input);
    if (!losesOutputs) return;

    if (layer.groups > 1) layer.groups = outputs;
    if (layer.bias) layer.bias = narrowConstant(layer.bias);
    layer.residual = narrowView(layer.residual);
    if (!layer.quantization) return;
    narrowList(layer.quantization->multipliers);
    narrowList(layer.quantization->offsets);
  }

  /// Takes an address of the form `pixel * channels + wide` to `pixel * kept + narrow`, and any other to nothing.
  Expr narrowAddress(const Expr& address, const Expr& wide, const Expr& narrow) const {
    Linear pixel = Linear::of(address);
    if (pixel.strideOf(wide) != 1 || pixel.offset % channels_ != 0) return {};
    std::erase_if(pixel.terms, [&](const Linear::Term& term) { return term.factor == wide; });
    for (Linear::Term& term : pixel.terms) {
      if (term.stride % channels_ != 0) return {};
      term.stride = narrowCount(term.stride);
    }
    pixel.offset = narrowCount(pixel.offset);
    return pixel.toExpr() + narrow;
  }

  /// Returns the nest with an axis that runs over just the channels, and that axis.
  std::optional<std::pair<Nest, Expr>> withChannelAxis(Nest nest) const {
    const Linear address = Linear::of(nest.address);
    const auto innermost = std::ranges::find_if(
        nest.axes, [&](const Expr& axis) { return address.strideOf(axis) == 1 && axis.tripCount() % channels_ == 0; });
    if (!nest.isFixed() || innermost == nest.axes.end()) return std::nullopt;
    const Expr whole = *innermost;
    if (whole.tripCount() == channels_) return std::pair(nest, whole);
    const Indices parts = variablesFor({whole.tripCount() / channels_, channels_});
    nest.axes.insert(nest.axes.erase(innermost), parts.begin(), parts.end());
    Rewriter split;
    split.replace(whole, parts[0] * channels_ + parts[1]);
    return std::pair(rewritten(nest, split), parts[1]);
  }

  std::optional<Nest> narrowNest(const Nest& original) const {
    const auto found = withChannelAxis(original);
    if (!found) return std::nullopt;
    const Expr wide = found->second;
    const Expr narrow = variablesFor({std::ssize(kept_)})[0];
    bool mixes = false;
    Rewriter narrowLoads([&](const Expr& node) {
      if (node.op() != Op::Load) return node;
      const bool isInGroup = narrower_.contains(node.source());
      const Expr address = narrowAddress(node.operand(0), wide, narrow);
      const int64_t count = node.source().count();
      if (address && count % channels_ == 0 && address.range().low >= 0 && address.range().high < narrowCount(count))
        return load(isInGroup ? narrower_.at(node.source()) : narrowConstant(node.source()), address);
      mixes |= isInGroup;
      return node;
    });
    Nest nest = rewritten(found->first, narrowLoads);
    nest.address = narrowAddress(nest.address, wide, narrow);
    if (mixes || !nest.address || nest.address.dependsOn(wide) || nest.value.dependsOn(wide)) return std::nullopt;
    std::ranges::replace(nest.axes, wide, narrow);
    std::erase_if(nest.axes, [](const Expr& axis) { return axis.isLiteral(); });
    return nest;
  }

  int64_t channels_;
  std::span<const int64_t> kept_;
  std::unordered_map<Value, Value> narrower_;
};

}  // namespace

ChannelGroupFinder::ChannelGroupFinder(Function& function) {
  for (BasicBlock& block : function.blocks) {
    for (Instruction& instruction : block.instructions) {
      definitions_.emplace(instruction.result, Definition{&instruction, definitions_.size()});
      for (const Value& operand : operandsOf(instruction)) readers_[operand].push_back(&instruction);
    }
    for (const Value& operand : operandsOf(block.terminator)) barred_.insert(operand);
  }
}

/// Narrow weights would have to be decoded, and shared ones would come to be stored twice.
bool ChannelGroupFinder::canNarrow(const Contraction& layer) const {
  const Value& weights = layer.weights;
  const bool isShared = readers_.contains(weights) && readers_.at(weights).size() > 1;
  return weights.isConstant() && weights.isPlain() && weights.dim(0) == 1 && !isShared && !layer.lengths.any() &&
         !layer.upperWords && !layer.input.isConstant() && (layer.groups == 1 || layer.isDepthwise());
}

bool ChannelGroupFinder::followMaker(const Instruction& maker, int64_t channels, std::vector<Value>& tensors) const {
  const auto* layer = std::get_if<Contraction>(&maker.operation);
  if (layer == nullptr) {
    std::ranges::remove_copy_if(operandsOf(maker), std::back_inserter(tensors), &Value::isConstant);
    return isFixed(maker.result.shape()) && maker.result.count() % channels == 0;
  }
  if (layer->groups > 1) tensors.push_back(layer->input);
  if (layer->residual) tensors.push_back(layer->residual);
  return canNarrow(*layer) && layer->outputs() == channels;
}

bool ChannelGroupFinder::followReader(Instruction& reader, const Value& tensor, ChannelGroup& group,
                                      std::vector<Value>& tensors) const {
  const auto* layer = std::get_if<Contraction>(&reader.operation);
  const bool mixes = layer != nullptr && layer->groups == 1 && layer->input == tensor;
  if (!mixes || layer->residual == tensor) tensors.push_back(reader.result);
  if (mixes) group.mixers.push_back(&reader);
  return layer == nullptr || (canNarrow(*layer) && (!mixes || layer->input.dim(3) % group.channels == 0));
}

std::optional<ChannelGroup> ChannelGroupFinder::groupOf(const Instruction& layer) {
  ChannelGroup group{layer.result.dim(3)};
  if (group.channels < 2) return std::nullopt;
  std::unordered_set<Value> members;
  for (std::vector<Value> waiting{layer.result}; !waiting.empty();) {
    const Value tensor = waiting.back();
    waiting.pop_back();
    if (!members.insert(tensor).second) continue;
    if (!barred_.insert(tensor).second || !definitions_.contains(tensor)) return std::nullopt;
    group.makers.push_back(definitions_.at(tensor).instruction);
    if (!followMaker(*group.makers.back(), group.channels, waiting)) return std::nullopt;
    for (Instruction* reader : readers_[tensor]) {
      if (!followReader(*reader, tensor, group, waiting)) return std::nullopt;
    }
  }
  std::ranges::sort(group.makers, {},
                    [&](const Instruction* maker) { return definitions_.at(maker->result).position; });
  return group;
}

bool keepsChannelsApart(const ChannelGroup& group) {
  std::vector<int64_t> all(group.channels);
  std::iota(all.begin(), all.end(), 0);
  const ChannelNarrower narrow(group, all);
  return std::ranges::all_of(group.makers, [&](const Instruction* maker) {
    return std::holds_alternative<Contraction>(maker->operation) || narrow(*maker);
  });
}

void keepChannels(const ChannelGroup& group, std::span<const int64_t> kept) {
  const ChannelNarrower narrow(group, kept);
  std::vector<Instruction*> instructions = group.makers;
  for (Instruction* mixer : group.mixers) appendOnce(instructions, mixer);
  for (Instruction* instruction : instructions) *instruction = narrow(*instruction).value();
}

}  // namespace onnx2rv::ir
