// Folds whole weights: what the interpreter computes, but with each node evaluated for many elements at a time.
#pragma once

#include "ir/function.h"

namespace onnx2rv::ir {

/// Whether its nests are unordered, of fixed extents and free of reductions: views, casts and elementwise arithmetic.
bool suitsBulk(const Compute& compute);
/// Evaluates such a Compute, which must read only constants.
Tensor evaluateInBulk(const Compute& compute, const Value& result, Status& status);

}  // namespace onnx2rv::ir
