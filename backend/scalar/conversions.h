// Conversions between floats and integers that the ISA has no instruction for. libgcc's go through soft doubles.
#pragma once

#include "ir/expr.h"
#include "target/isa.h"

namespace onnx2rv::backend {

/// Returns the Cast itself if it needs no help.
ir::Expr expandConversion(const ir::Expr& conversion, const Isa& isa);

}  // namespace onnx2rv::backend
