// The passes over the tensor IR. Each keeps the function's meaning, and has a file of its own.
#pragma once

#include "ir/function.h"

namespace onnx2rv::ir {

/// Computes instructions that read only constants, and drops those that merely copy.
Function foldConstants(Function function);

/// Drops the instructions and block parameters that no output depends on.
Function removeDeadCode(Function function);

/// Updates a tensor itself where the model updates a transposed copy, and transposes afterwards.
Function updateUntransposed(Function function);

/// Makes an instruction of very many nests a chain of instructions, which fill its result in turn.
Function splitWideInstructions(Function function);

/// Lets loop nests read through transposes, slices and broadcasts instead of from copies.
Function foldViews(Function function);

/// Lets a product of one row read a matrix where it is, and not from a transposed copy.
Function readWeightsUntransposed(Function function);

/// Stores each nest's result in the order in which the nest reads, so that the transposes around convolutions cancel.
Function chooseLayout(Function function);

/// Moves a constant scale and shift for each channel (a BatchNormalization, a bias) into the contraction before it.
Function foldBatchNormalization(Function function);

/// Moves a residual sum and a clamp (Relu, Clip) into the contraction before them.
Function fuseEpilogues(Function function);

/// Computes a value inside the one nest that reads it, where that is no more work than storing it.
Function fuseNests(Function function);

/// All of the above and the passes of ir/quantization, in order. It verifies what it takes and what it gives.
Function optimize(Function function);

}  // namespace onnx2rv::ir
