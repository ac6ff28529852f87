// Tensors that have the same channels, so that a channel can only leave all of them at once.
#pragma once

#include <unordered_set>

#include "ir/function.h"

namespace onnx2rv::ir {

/// Dense layers make the channels and mix them again. In between, depthwise layers, activations, pools and residual
/// sums keep each channel to itself. Element `i` of each tensor belongs to channel `i % channels`.
struct ChannelGroup {
  int64_t channels;
  /// These make the group's tensors, and are in the order in which they run.
  std::vector<Instruction*> makers{};
  /// These are the dense layers that read them.
  std::vector<Instruction*> mixers{};
};

class ChannelGroupFinder {
 public:
  explicit ChannelGroupFinder(Function& function);

  /// Returns the group of a layer's result. It returns nothing for one that it has met before, and where the channels
  /// are seen from outside, or by anything that it cannot follow.
  std::optional<ChannelGroup> groupOf(const Instruction& layer);

 private:
  bool canNarrow(const Contraction& layer) const;
  /// These two add the tensors that must have the same channels, and return false if they bar the group.
  bool followMaker(const Instruction& maker, int64_t channels, std::vector<Value>& tensors) const;
  bool followReader(Instruction& reader, const Value& tensor, ChannelGroup& group, std::vector<Value>& tensors) const;

  struct Definition {
    Instruction* instruction;
    size_t position;
  };

  std::unordered_map<Value, Definition> definitions_;
  std::unordered_map<Value, std::vector<Instruction*>> readers_;
  /// These are the operands of terminators, and the tensors of earlier searches.
  std::unordered_set<Value> barred_;
};

/// Whether every nest of the group keeps each channel to itself.
bool keepsChannelsApart(const ChannelGroup& group);

/// Leaves only these channels, which are in ascending order, in a group that keeps them apart.
void keepChannels(const ChannelGroup& group, std::span<const int64_t> kept);

}  // namespace onnx2rv::ir
