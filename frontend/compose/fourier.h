// The fast Fourier transform, of any length.
#pragma once

#include "frontend/compose/tensors.h"

namespace onnx2rv::frontend {

/// Complex numbers as two tensors of one shape. Real ones have no `imaginary`.
struct ComplexTensor {
  Value real;
  Value imaginary;
};

/// The first `bins` of the transform of each column of `signals`, [length, columns]. The inverse divides by the length.
ComplexTensor fourierTransform(Builder& builder, const ComplexTensor& signals, int64_t bins, bool inverse);

}  // namespace onnx2rv::frontend
