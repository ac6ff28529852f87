// The positions of the largest or the smallest numbers of each row.
#pragma once

#include "frontend/compose/ordering.h"

namespace onnx2rv::frontend {

/// Rows of numbers. `number` takes a row's indices followed by an item's.
struct NumberRows {
  Shape rows;
  Extent items;
  Formula number;
};

/// Returns int32 positions, in order. Equal numbers keep theirs, and a NaN is larger than any other.
Value topItems(Builder& builder, const NumberRows& numbers, const Extent& kept, bool largest);

}  // namespace onnx2rv::frontend
