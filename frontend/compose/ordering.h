// Filtering and sorting, as int32 positions along the last axis. The axes before it are independent rows.
#pragma once

#include "frontend/compose/lengths.h"

namespace onnx2rv::frontend {

/// The items of each row for which a condition holds.
class Filter {
 public:
  /// `holds` takes a row's indices followed by an item's.
  Filter(Builder& builder, const Shape& rows, const Extent& items, const Formula& holds);

  /// How many pass in the whole row, or before one of its items.
  Expr count(const Indices& row = {}) const { return countBefore(row, lengthOf(items_)); }
  Expr countBefore(const Indices& row, const Expr& item) const;
  /// The item that is the `place`th to pass.
  Expr item(const Indices& row, const Expr& place) const;

 private:
  Extent items_;
  Value counts_;
  Value passed_;
};

/// Whether item `a` of a row belongs strictly before item `b`. It may be asked about items past a run-time length.
using Precedes = std::function<Expr(const Indices& row, const Expr& a, const Expr& b)>;

/// The first `kept` items of each row in sorted order, where equal ones keep their order. It takes n + k log n steps.
Value sortedItems(Builder& builder, const Shape& rows, const Extent& items, const Extent& kept,
                  const Precedes& precedes);

/// An index that we stored ourselves needs no check, only a known range.
inline Expr confined(const Expr& index, int64_t count) { return clamp(index, 0, std::max<int64_t>(count - 1, 0)); }

/// a < b, with NaN above every number.
Expr sortsBelow(const Expr& a, const Expr& b);

/// An int32 tensor with one value throughout, for an update to start from.
Value filledWith(Builder& builder, const Shape& shape, int value);

}  // namespace onnx2rv::frontend
