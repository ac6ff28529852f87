// A nest as loops and statements, with every node hoisted as far out as its variables allow.
// The interpreter runs this tree, the backend emits it, and fusion weighs it.
#pragma once

#include <vector>

#include "ir/nest.h"

namespace onnx2rv::ir {

struct Statement {
  enum class Kind : uint8_t {
    Evaluate,  // computes `expr`, whose operands are known
    Repeat,    // runs `body` for each iteration of the variable `expr`
    Reduce,    // the same for the reduction `expr`, combining its first operand after each iteration
    Store,     // the store of the nest that has the number `nest`
  };

  Kind kind;
  Expr expr;
  std::vector<Statement> body;
  size_t nest = 0;
};

/// Loads of `result`, the tensor that the nest stores to, are never hoisted.
/// Several nests must have the very same axes, and then share their loops and their common nodes.
std::vector<Statement> loopTreeOf(std::span<const Nest> nests, const Value& result);
inline std::vector<Statement> loopTreeOf(const Nest& nest, const Value& result) {
  return loopTreeOf(std::span(&nest, 1), result);
}
/// Returns the roots of all the nests.
std::vector<Expr> rootsOf(std::span<const Nest> nests);

/// Roughly the instructions that the statements take.
double workOf(const std::vector<Statement>& statements);

}  // namespace onnx2rv::ir
