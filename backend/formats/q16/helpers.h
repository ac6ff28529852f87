// Routines that the Q16.16 kernels of a model share.
#pragma once

#include "backend/machine/module.h"

namespace onnx2rv::backend::q16 {

/// How far, from 0 to 31 bits, every one of `count` words can be shifted left without overflowing.
Reg headroomOf(MachineBuilder& code, Module& module, Reg words, int64_t count, bool nonNegative);

/// Shifts `count` words left in place, by 1 to 31 bits. Returns whether any of them saturated.
Reg shiftUpSaturating(MachineBuilder& code, Module& module, Reg words, int64_t count, Reg amount);

}  // namespace onnx2rv::backend::q16
