// A sum of floats times constants, such as a butterfly of a Fourier transform, with one rounding in place of one for
// each operation. That is both faster and closer.
#pragma once

#include "ir/nest.h"

namespace onnx2rv::backend::fixed {

/// Has the rewriter replace each such sum in the nest that is long enough.
void fuseWeightedSums(const ir::Nest& nest, ir::Rewriter& rewriter);

}  // namespace onnx2rv::backend::fixed
