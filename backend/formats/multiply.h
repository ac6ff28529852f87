// Integer products on any ISA: one instruction with a multiplier, and a shared routine without.
#pragma once

#include "backend/formats/arithmetic.h"
#include "backend/machine/module.h"

namespace onnx2rv::backend {

/// The upper word of the product of two int32s.
Reg multiplyHigh(MachineBuilder& code, Module& module, Reg a, Reg b);

/// A product that fits an int32. Without a multiplier it is faster the fewer bits `small` has.
Reg multiplySmall(MachineBuilder& code, Module& module, Reg a, Reg small);

/// These count what one of those takes, and what the addition after it does.
Work workOfMultiplySmall(const Isa& isa, int smallBits = 8);
Work workOfMultiplyHigh(const Isa& isa, Width width);
Work workOfAddition(Width width);

}  // namespace onnx2rv::backend
