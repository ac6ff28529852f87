// What the functions of a float32 have in common, whether floats or integers compute them.
#pragma once

#include "ir/traverse.h"

namespace onnx2rv::backend {

/// Writes Tan, Asin, Acos and the hyperbolic functions, other than Tanh, in terms of more basic functions, which
/// `expand` spells out. Any other node stays as it is.
ir::Expr expandDerivedFunction(const ir::Expr& node, const ir::Rewriter::Rule& expand);

/// Returns x^y as C's `pow` defines it. `ofFinite` is |x|^y, and need only be right for a finite base that is not zero.
ir::Expr powerOfAnyBase(const ir::Expr& x, const ir::Expr& y, const ir::Expr& ofFinite);

}  // namespace onnx2rv::backend
