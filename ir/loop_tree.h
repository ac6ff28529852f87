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
    Store,     // the nest's own store
  };

  Kind kind;
  Expr expr;
  std::vector<Statement> body;
};

/// Loads of `result`, the tensor that the nest stores to, are never hoisted.
std::vector<Statement> loopTreeOf(const Nest& nest, const Value& result);

/// Roughly the instructions that the statements take.
double workOf(const std::vector<Statement>& statements);

}  // namespace onnx2rv::ir
