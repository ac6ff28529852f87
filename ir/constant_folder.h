// Constant folding within an allowance of work and memory, since a few bytes of a model can ask for any amount of both.
#pragma once

#include <cmath>
#include <map>
#include <optional>
#include <tuple>

#include "ir/function.h"

namespace onnx2rv::ir {

struct FoldingCost {
  /// Scalar operations of the interpreter.
  double steps = 0;
  double bytes = 0;
};

/// Returns a bound on what evaluating the instruction takes.
FoldingCost foldingCostOf(const Instruction& instruction);

class ConstantFolder {
 public:
  ConstantFolder() = default;
  explicit ConstantFolder(FoldingCost allowance) : allowance_(allowance) {}

  /// The result of an instruction that reads only constants, unless computing it would report something.
  std::optional<Value> fold(const Instruction& instruction);
  /// Fails past the allowance. Whoever computes a large constant by other means calls this first.
  void spend(FoldingCost cost);

 private:
  Value filled(ElementType type, int64_t count, Number element);

  FoldingCost allowance_{INFINITY, INFINITY};
  FoldingCost spent_;
  /// Large tensors of one repeated element, by type, count and bits, so that transposing one takes no more memory.
  std::map<std::tuple<ElementType, int64_t, uint64_t>, Value> fills_;
};

}  // namespace onnx2rv::ir
