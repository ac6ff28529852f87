// The float32 functions that networks spend their time in, as expressions: they fuse, and need no libm.
#pragma once

#include "ir/expr.h"

namespace onnx2rv::backend {

/// A rule for ir::Rewriter that spells out Exp, Sigmoid, Tanh and Erf of a float32, and Sigmoid of a float64.
ir::Expr expandFloatFunction(const ir::Expr& node);

}  // namespace onnx2rv::backend
