// Constant folding that keeps a constant's encoding.
#pragma once

#include "ir/function.h"

namespace onnx2rv::ir {

/// Folds an instruction that only rearranges, pads, joins or scales encoded constants, into a constant with the same
/// storage. Weights thus reach their kernel as the integers and the scales that the file has, however the model
/// transposes them on the way. It returns no value for any other instruction.
Value foldEncoded(const Instruction& instruction);

}  // namespace onnx2rv::ir
