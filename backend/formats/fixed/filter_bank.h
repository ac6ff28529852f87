// A product of float32s and a matrix that leaves out the zeros around each output's weights, as a mel filter bank has
// them.
#pragma once

#include "ir/function.h"

namespace onnx2rv::backend::fixed {

/// Returns nothing for a contraction that is no product with one constant matrix. Unless it must round as float32 does,
/// each sum is one of integers, at the scale of its own largest product.
std::optional<ir::Compute> asFilterBank(const ir::Contraction& contraction, const ir::Value& result,
                                        bool roundsAsFloat32);

}  // namespace onnx2rv::backend::fixed
