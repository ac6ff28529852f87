// A matrix product in float32 that leaves out the zeros around each output's weights, as a mel filter bank has them.
#pragma once

#include "ir/function.h"

namespace onnx2rv::backend::fixed {

/// Returns nothing for a contraction that is no product with one constant matrix.
std::optional<ir::Compute> asFilterBank(const ir::Contraction& contraction, const ir::Value& result);

}  // namespace onnx2rv::backend::fixed
