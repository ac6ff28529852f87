// Follows a model's shape arithmetic back to the lengths that it starts from.
#pragma once

#include "frontend/compose/tensors.h"

namespace onnx2rv::frontend {

/// Shape arithmetic works on lists with about as many elements as a tensor has axes.
constexpr int64_t kLongestTraced = 16;

/// Replaces loads from short lists by what was stored there. Formulas that end up alike are the same node.
class Tracer {
 public:
  explicit Tracer(const Builder& builder) : builder_(builder) {}

  Expr operator()(const Expr& formula, int depth = 0);

 private:
  Expr origin(const Expr& element, int depth);

  const Builder& builder_;
  Rewriter merge_ = commonSubexpressions();
  std::unordered_map<Expr, Expr> origins_;
};

}  // namespace onnx2rv::frontend
