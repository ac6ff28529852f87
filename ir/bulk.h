// What the interpreter computes, but with each node evaluated for many elements at a time.
#pragma once

#include "ir/function.h"

namespace onnx2rv::ir {

/// Whether its nests are unordered, of fixed extents and free of reductions: views, casts and elementwise arithmetic.
bool suitsBulk(const Compute& compute);

/// Gives the elements of an operand, which must outlive the evaluation.
using Contents = std::function<Tensor(const Value&)>;

Tensor evaluateInBulk(const Compute& compute, const Value& result, const Contents& contents, Status& status);

}  // namespace onnx2rv::ir
