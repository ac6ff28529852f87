// Formulas over a row: the elements of a tensor along some axes, with the other axes held at `indices`.
#pragma once

#include "frontend/compose/tensors.h"

namespace onnx2rv::frontend {

/// The logarithm of the softmax, at `indices`.
Expr logSoftmaxAlong(const Value& x, const Axes& axes, const Indices& indices);

/// How many elements of the row come before `indices`, as an int32.
Expr positionAlong(const Value& x, const Axes& axes, const Indices& indices);

/// Whether an element is the one that a minimum or a maximum over it has given. A NaN always is.
Expr attains(const Expr& element, const Expr& extreme);

enum class Tie : uint8_t { First, Last };
/// The position of the row's Op::Maximum or Op::Minimum.
Expr positionOfExtreme(Op extreme, Tie tie, const Value& x, const Axes& axes, const Indices& indices);

}  // namespace onnx2rv::frontend
