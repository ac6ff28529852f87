// What the normalisations share. Each keeps its sums inside one formula, where fixed point is wide.
#pragma once

#include "frontend/compose/tensors.h"

namespace onnx2rv::frontend {

/// What a normalisation takes from its elements before it scales them.
enum class Centre : uint8_t { Mean, Zero };

struct Moments {
  Expr mean;
  /// 1 / sqrt(variance + epsilon)
  Expr inverseDeviation;

  Expr standardized(const Expr& element) const { return (element - mean) * inverseDeviation; }
};

/// Returns the moments of `x` over `axes`, holding the other axes at `indices`.
Moments momentsAlong(const Value& x, const Axes& axes, const Indices& indices, double epsilon,
                     Centre centre = Centre::Mean);

struct NormalizedLayer {
  Value values;
  /// These two keep the normalised axes, with length 1.
  Value mean;
  Value inverseDeviation;
};

/// Normalises over the axes from `axis` on. `scale` and `bias`, which may be empty, broadcast to `x`.
NormalizedLayer normalizedLayer(Builder& builder, const Value& x, int64_t axis, const Value& scale, const Value& bias,
                                double epsilon, Centre centre = Centre::Mean);

enum class Norm : uint8_t { Largest, L1, L2 };

/// Divides by the norm along `axis`, except where that is zero.
Value dividedByNorm(Builder& builder, const Value& x, int64_t axis, Norm norm);

}  // namespace onnx2rv::frontend
