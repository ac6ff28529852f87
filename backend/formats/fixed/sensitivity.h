// Which tensors need more than a block gives them. A block's elements are precise relative to its largest, which is
// enough for the layers of a network. It is not enough before a logarithm, a divisor or a decision.
#pragma once

#include <unordered_map>

#include "ir/function.h"

namespace onnx2rv::backend::fixed {

enum class Method : uint8_t {
  Blocks,
  /// The sums have terms of both signs, and a tiny one matters, as in a Fourier transform before a logarithm.
  WideBlocks,
  /// Each output has terms of its own scale, as in a filter bank before a logarithm.
  Floats,
};

class Sensitivity {
 public:
  explicit Sensitivity(const ir::Function& function);

  Method methodFor(const ir::Contraction& contraction, const ir::Value& result) const;
  /// Whether the instruction takes a decision, such as a Floor or a comparison, or its result leads to one.
  bool decides(const ir::Instruction& instruction) const;

 private:
  /// These are flags.
  enum Need : uint8_t {
    /// A root needs a tiny number's sign and size, but not those of a number that is squared first.
    kSign = 1,
    kRelativePrecision = 2,
    kRounding = 4,
  };
  using Needs = unsigned;

  void seed(const ir::Expr& node);
  void demand(const ir::Expr& node, Needs needs);
  void demand(const ir::Value& value, Needs needs);
  void passToOperands(const ir::Expr& node, Needs needs);
  void passToOperands(const ir::Instruction& instruction, Needs needs);
  Needs needsOf(const ir::Value& value) const;

  std::unordered_map<ir::Value, Needs> ofValues_;
  std::unordered_map<ir::Expr, Needs> ofNodes_;
  /// The needs of these values have grown since their definitions were last looked at.
  std::vector<ir::Value> pending_;
};

}  // namespace onnx2rv::backend::fixed
