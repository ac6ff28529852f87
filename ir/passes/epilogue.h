// What the passes that grow contractions share: finding the elementwise nests that follow one.
#pragma once

#include <functional>
#include <optional>
#include <vector>

#include "ir/function.h"

namespace onnx2rv::ir {

/// An elementwise nest that is the only reader of a contraction's result.
class Epilogue {
 public:
  Epilogue(Nest nest, Value product) : nest_(std::move(nest)), product_(std::move(product)) {}

  const Expr& value() const { return nest_.value; }
  /// Whether `expr` loads the element at the address being stored, from a tensor of the result's size.
  bool isAlignedLoad(const Expr& expr) const;
  bool isProduct(const Expr& expr) const { return isAlignedLoad(expr) && expr.source() == product_; }
  bool readsProduct(const Expr& expr) const;
  /// The values of `expr` for each output channel, if it is a constant that varies with nothing else.
  std::optional<std::vector<double>> perChannel(const Expr& expr) const;

 private:
  Nest nest_;
  Value product_;
};

/// The contraction that computes what the epilogue stores, if there is one.
using Absorber = std::function<std::optional<Contraction>(const Contraction&, const Epilogue&)>;

/// Replaces each epilogue that `absorb` accepts. The old contraction is left for removeDeadCode.
Function absorbEpilogues(Function function, const Absorber& absorb);

}  // namespace onnx2rv::ir
