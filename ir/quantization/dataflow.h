// Who defines and who reads each value, as the quantiser needs to know it. Outputs that only watch a tensor are left
// out, so that watching changes no choice.
#pragma once

#include <unordered_set>

#include "ir/function.h"
#include "ir/sensitivity.h"

namespace onnx2rv::ir {

using ValueSet = std::unordered_set<Value>;
/// Whether the quantiser may touch the instruction.
using LayerFilter = std::function<bool(const Instruction&)>;

class Dataflow {
 public:
  /// The function must outlive it. `probes` are the names of the outputs that only watch.
  Dataflow(const Function& function, const std::vector<std::string>& probes, const LayerFilter& mayQuantize);

  const Function& function() const { return function_; }
  /// Returns those that the model's own outputs need, in their order.
  const std::vector<const Instruction*>& instructions() const { return instructions_; }
  /// Returns the contractions of floats with constant weights among them, unless they must stay wide.
  const std::vector<const Instruction*>& layers() const { return layers_; }
  bool isLayer(const Instruction& instruction) const { return layerResults_.contains(instruction.result); }
  /// Returns the constants of which a nest looks up whole rows, such as embeddings.
  const std::vector<Value>& tables() const { return tables_; }

  /// Returns null for a parameter or a constant.
  const Instruction* definitionOf(const Value& value) const;
  const std::vector<const Instruction*>& readersOf(const Value& value) const;
  /// Whether a terminator takes the value, or it is state.
  bool leavesBlock(const Value& value) const { return leaving_.contains(value); }
  /// Whether the value has any bearing on a layer, even in a later iteration or a later run.
  bool feedsLayer(const Value& value) const { return feedingLayers_.contains(value); }
  /// Whether anything else reads the layer's weights, so that changing them for it would store them twice.
  bool sharesWeights(const Instruction& layer) const;
  /// Whether the value leads to a logarithm or a divisor, where data that is quieter than the samples would vanish.
  bool needsRelativePrecision(const Value& value) const { return sensitivity_.needsRelativePrecision(value); }
  bool isProbe(size_t output) const { return output < isProbe_.size() && isProbe_[output]; }

 private:
  void findInstructions();
  void findTables(const Compute& compute);
  void findWhatFeedsLayers();

  const Function& function_;
  Sensitivity sensitivity_;
  std::vector<bool> isProbe_;
  std::vector<const Instruction*> instructions_;
  std::vector<const Instruction*> layers_;
  std::vector<Value> tables_;
  ValueSet layerResults_;
  std::unordered_map<Value, const Instruction*> definitions_;
  std::unordered_map<Value, std::vector<const Instruction*>> readers_;
  ValueSet leaving_;
  ValueSet feedingLayers_;
};

inline const Contraction& contractionOf(const Instruction& layer) { return std::get<Contraction>(layer.operation); }

/// Returns the tensor from which a view or a max pool only picks elements, or nothing.
Value pickedFrom(const Instruction& instruction);

}  // namespace onnx2rv::ir
