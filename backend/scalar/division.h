// A division takes 20 to 40 cycles, and several times that where it is a call.
#pragma once

#include "ir/nest.h"
#include "target/isa.h"

namespace onnx2rv::backend {

/// Divides by multiplying where that gives the same bits: integers by a literal, floats by a power of two, and soft
/// floats by whatever the innermost loop does not change. An int64 on RV32 gets a short way for small numbers.
/// Addresses stay as they are, because their ranges prove the loads in bounds.
ir::Nest withCheaperDivisions(const ir::Nest& nest, const Isa& isa);

}  // namespace onnx2rv::backend
