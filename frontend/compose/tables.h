// Constant tables, which keep the code of a look-up the same size however much there is to look up.
#pragma once

#include "frontend/compose/tensors.h"

namespace onnx2rv::frontend {

/// Call it before working out a table whose size the model chooses. Fails past the limit on computed constants.
void reserveTable(Builder& builder, int64_t count);

Value realTable(const std::vector<double>& values, ElementType type = ElementType::Float32);
/// The table has the narrowest type that holds all the values.
Value integerTable(const std::vector<int64_t>& values);
/// An element of a table of small integers, as an int32.
Expr indexIn(const Value& table, const Indices& indices);

/// A binary search. `holds` is true for the first few of `count` positions; this is the last of those, or else 0.
Expr lastPositionWhere(int64_t count, const std::function<Expr(const Expr&)>& holds);

}  // namespace onnx2rv::frontend
