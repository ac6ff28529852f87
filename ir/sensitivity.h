// Which tensors need more than one scale gives them. The elements of a block, or of a quantised tensor, are precise
// relative to the largest, which is enough for the layers of a network. It is not enough before a logarithm, a divisor
// or a decision.
#pragma once

#include <unordered_map>

#include "ir/function.h"

namespace onnx2rv::ir {

/// How block floating point must sum a contraction.
enum class SumMethod : uint8_t {
  Blocks,
  /// The sums have terms of both signs, and a tiny one matters, as in a Fourier transform before a logarithm.
  WideBlocks,
  /// Each output has terms of its own scale, as in a filter bank before a logarithm.
  Floats,
};

class Sensitivity {
 public:
  explicit Sensitivity(const Function& function);

  SumMethod methodFor(const Contraction& contraction, const Value& result) const;
  /// Whether a tiny element of the tensor matters as much as a large one.
  bool needsRelativePrecision(const Value& value) const { return (needsOf(value) & kRelativePrecision) != 0; }
  /// Whether the instruction takes a decision, such as a Floor or a comparison, or its result leads to one.
  bool decides(const Instruction& instruction) const;

 private:
  /// These are flags.
  enum Need : uint8_t {
    /// A root needs a tiny number's sign and size, but not those of a number that is squared first.
    kSign = 1,
    kRelativePrecision = 2,
    kRounding = 4,
    /// The other needs are on their way from an Ldexp, through integers, to the floats that its exponent came from.
    kThroughExponent = 8,
  };
  using Needs = unsigned;

  void seed(const Expr& node);
  void demand(const Expr& node, Needs needs);
  void demand(const Value& value, Needs needs);
  void passToOperands(const Expr& node, Needs needs);
  void passToOperands(const Instruction& instruction, Needs needs);
  Needs needsOf(const Value& value) const;

  std::unordered_map<Value, Needs> ofValues_;
  std::unordered_map<Expr, Needs> ofNodes_;
  /// The needs of these values have grown since their definitions were last looked at.
  std::vector<Value> pending_;
};

}  // namespace onnx2rv::ir
