// Operations on float32 that a few integer operations on its bits can do. They need no call, and they run on vectors.
#pragma once

#include "ir/expr.h"

namespace onnx2rv::backend {

/// A rule for ir::Rewriter that does so for comparisons, Min, Max and their reductions, and makes a difference a sum.
ir::Expr onFloatBits(const ir::Expr& node);

/// A rule that spells out Ldexp. In scalar code its routine is faster.
ir::Expr expandLdexp(const ir::Expr& node);

}  // namespace onnx2rv::backend
