// Checks the IR's invariants, and throws an InternalError that names the first broken one:
//
//  - Each value is defined once, before its uses in block order, and exactly one block returns.
//  - A jump passes its target's parameters, in type and size; a branch tests one bool and passes nothing.
//  - The entry block and the returned values match the ports, the dims and the state.
//  - A nest stores its result's type, at addresses inside the result, and uses only variables that it binds.
//  - Only an ordered nest reads its own result. (Loads are proven in bounds when they are built.)
//  - The shapes and types of a contraction agree, its bias is a constant, and its quantisation fits its types.
#pragma once

#include "ir/function.h"

namespace onnx2rv::ir {

void verify(const Function& function);
/// Checks those of them that concern one instruction alone.
void verify(const Instruction& instruction);

}  // namespace onnx2rv::ir
