// Tiles of one pixel that leave out the products of inputs which are zero, as about half are after a Relu.
#pragma once

#include "backend/kernels/im2col.h"

namespace onnx2rv::backend {

constexpr double kUsualShareOfZeros = 0.5;

/// Returns how many inputs of `source.rows` pixels are not zero. They lie together from `inputs` on.
Reg countNonzeros(MachineBuilder& code, const Layer& layer, const PixelSource& source, Reg inputs);

}  // namespace onnx2rv::backend
