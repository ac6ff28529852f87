// Signals in block floating point, with one exponent for each, so that a quiet frame is as precise as a loud one.
#pragma once

#include "frontend/compose/complex_tensor.h"

namespace onnx2rv::frontend {

struct BlockSignals {
  /// Makes an int32 of an element of the signals, given its time and its column. Their complex magnitudes fit an int32
  /// too. It is a formula, so that the stage which reads them need not find them in memory.
  std::function<Expr(const Expr& element, const Expr& time, const Expr& column)> mantissaOf;
  /// Each column has one, as ldexp takes it. An infinity or a NaN makes the whole column NaN.
  Value exponents;
};

/// Returns the product of two int32s over 2^32, rounded down.
inline Expr upperWordOf(const Expr& a, const Expr& b) {
  return cast((cast(a, ElementType::Int64) * cast(b, ElementType::Int64)) >> 32, ElementType::Int32);
}

/// Returns the product of each column and the window. An empty window changes nothing.
ComplexTensor windowed(Builder& builder, const ComplexTensor& signals, const Value& window);
/// Returns the same product in blocks. The signals are float32s, and stay the elements of the blocks.
BlockSignals windowedBlocks(Builder& builder, const ComplexTensor& signals, const Value& window, SignalFormat format);

/// Returns the float that a mantissa and an exponent stand for. A tie rounds away from zero.
Expr numberOf(const Expr& mantissa, const Expr& exponent, SignalFormat format);

/// Shifts each column up as far as it goes, but for `spareBits`.
BlockSignals renormalized(Builder& builder, const ComplexTensor& mantissas, const Value& exponents, int spareBits);

}  // namespace onnx2rv::frontend
