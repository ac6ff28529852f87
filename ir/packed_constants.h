// The form in which flash holds a constant whose file has it in fewer bits than a float32. Kernels and look-ups agree
// on it, so that a table which both read is stored once.
#pragma once

#include <optional>

#include "ir/expr.h"

namespace onnx2rv::ir {

struct Packing {
  /// This is Float16, BFloat16, Int16, Int8 or Int4. Of two Int4s in a byte, the first is the lower half.
  DataType type;
  /// This is taken off each integer and each zero point, so that unsigned ones become signed.
  int64_t offset = 0;

  int bits() const { return factsOf(type).bits; }
  bool holdsFloats() const { return factsOf(type).narrowFloat.has_value(); }
  /// Returns the bits for an element of the constant's `stored` tensor.
  uint32_t encode(double stored) const;
};

/// Returns nothing for a constant of wide elements, and for one with an infinity or a NaN.
std::optional<Packing> packingOf(const Value& constant);

/// Returns the elements in their order, in Int16s or in Int8s.
Tensor packedElements(const Tensor& stored, const Packing& packing);

/// Returns the position of the scale that belongs to the element at a flat address.
Expr blockAt(const Encoding& encoding, const Expr& address);

}  // namespace onnx2rv::ir
