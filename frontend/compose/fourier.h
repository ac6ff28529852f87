// The fast Fourier transform, of any length.
#pragma once

#include "frontend/compose/complex_tensor.h"

namespace onnx2rv::frontend {

struct FourierOptions {
  SignalFormat format;
  /// The inverse divides by the length.
  bool inverse = false;
  /// If there is a window, each signal is multiplied by it first.
  Value window{};
};

/// The first `bins` of the transform of each column of `signals`, [length, columns].
ComplexTensor fourierTransform(Builder& builder, const ComplexTensor& signals, int64_t bins,
                               const FourierOptions& options);

}  // namespace onnx2rv::frontend
