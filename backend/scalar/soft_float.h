// The arithmetic of float32 on a core without an FPU, as generated routines. Their results are IEEE 754's, rounded to
// nearest. They beat libgcc's because they keep no flags, and their callers save only the few registers that they use.
#pragma once

#include "backend/machine/module.h"
#include "ir/op.h"

namespace onnx2rv::backend {

/// Returns the routine for Add, Multiply, Divide, Remainder or Ldexp. It takes and gives floats as their bits.
Callee softFloatRoutine(Module& module, ir::Op op);

}  // namespace onnx2rv::backend
