// The types that are held in a wider one: floats below 32 bits and integers below 8.
#pragma once

#include "frontend/compose/tensors.h"

namespace onnx2rv::frontend {

/// The nearest number of a narrow float type, as a float32, with ties to even. `saturate` concerns the 8-bit floats
/// alone: what is too large for one becomes its largest number, rather than infinity or NaN. Float8E8M0 rounds up.
/// In Q16.16, making an infinity or a NaN is reported as a saturation.
Expr roundedToType(const Expr& x, DataType type, bool saturate);

enum class RoundMode : uint8_t { Up, Down, Nearest };
/// The magnitude as a Float8E8M0, which is a power of two.
Expr roundedToPowerOfTwo(const Expr& x, RoundMode mode, bool saturate);

/// The number of a narrow integer type that has the same low bits.
Expr wrappedToType(const Expr& x, DataType type);

/// These turn a held value of any type into the bits that ONNX stores for it, as an integer, and back. A narrow float's
/// NaN keeps no payload.
Expr storedBitsOf(const Expr& x, DataType type);
Expr fromStoredBits(const Expr& bits, DataType type);

}  // namespace onnx2rv::frontend
