// Tensors of complex numbers.
#pragma once

#include "frontend/compose/tensors.h"

namespace onnx2rv::frontend {

/// Complex numbers as two tensors of one shape. Real ones have no `imaginary`.
struct ComplexTensor {
  Value real;
  Value imaginary;

  /// Applies `change` to each of the parts that there are.
  ComplexTensor withEachPart(const std::function<Value(const Value&)>& change) const {
    return {change(real), imaginary ? change(imaginary) : Value()};
  }
};

}  // namespace onnx2rv::frontend
