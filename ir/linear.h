// An address as a constant plus a weighted sum: the form in which strides can be read off.
#pragma once

#include <optional>
#include <vector>

#include "ir/expr.h"

namespace onnx2rv::ir {

struct Linear {
  struct Term {
    /// A variable, or an index that is computed, such as a clamped or a gathered one.
    Expr factor;
    int64_t stride;
  };

  int64_t offset = 0;
  /// Each factor stands once, and the largest stride comes first.
  std::vector<Term> terms;

  /// `index` is an int32 expression.
  static Linear of(const Expr& index);
  Expr toExpr() const;

  /// Whether every factor is a variable.
  bool isAffine() const;
  /// Zero for a factor that does not occur.
  int64_t strideOf(const Expr& factor) const;
  bool operator==(const Linear& other) const;
};

/// The flat, row-major address of `indices`, which are in range.
Expr flatten(const Indices& indices, const Dims& dims);

/// The reverse, without a division: gives nothing where a term would carry from one axis into the next.
std::optional<Indices> unflatten(const Expr& address, const Dims& dims);

}  // namespace onnx2rv::ir
