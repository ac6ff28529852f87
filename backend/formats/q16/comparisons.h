// Comparisons of fixed-point numbers. Each gives what floats would, or reports that it cannot tell.
#pragma once

#include "backend/formats/q16/epsilons.h"
#include "backend/formats/q16/fixed.h"

namespace onnx2rv::backend::q16 {

/// `epsilon` is the more doubtful of the two sides'.
ir::Expr compare(ir::Op op, const Fixed& a, const Fixed& b, Epsilon epsilon);

}  // namespace onnx2rv::backend::q16
