// Comparisons of fixed-point numbers. Each gives what floats would, or reports that it cannot tell.
#pragma once

#include "backend/formats/fixed/epsilons.h"
#include "backend/formats/fixed/fixed.h"

namespace onnx2rv::backend::fixed {

/// `epsilon` is the more doubtful of the two sides'.
ir::Expr compare(ir::Op op, const Fixed& a, const Fixed& b, Epsilon epsilon);

}  // namespace onnx2rv::backend::fixed
