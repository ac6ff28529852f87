// Recognising quantisation and dequantisation in expressions.
#pragma once

#include <optional>
#include <vector>

#include "ir/expr.h"

namespace onnx2rv::ir {

/// A real number as offset + the sum of coefficient * integer, where each integer is an int32 expression.
struct IntegerSum {
  struct Term {
    Expr integer;
    double coefficient;
  };

  std::vector<Term> terms;
  double offset = 0;

  /// Sees through sums, constant factors, products, pools and Relu. Nothing, if floats are really needed.
  static std::optional<IntegerSum> of(const Expr& real);

  /// Returns the zero of a sum that is coefficient * (integer - zero).
  std::optional<int64_t> zero() const;
};

/// What QuantizeLinear makes of a real number of steps. A NaN becomes the lowest integer, as in ONNX Runtime.
Expr nearestInteger(const Expr& steps, const Expr& zero, const Interval& range, ElementType type);

/// clamp(round(real * multiplier) + zero, low, high), as an integer of up to 16 bits.
struct Quantizer {
  Expr real;
  double multiplier = 1;
  int64_t zero = 0;
  int64_t low;
  int64_t high;
  /// This is what the expression rounds, before any factor or clamp is taken out of it.
  Expr steps{};

  /// Constant factors and clamps around the real number go into the multiplier and the bounds.
  static std::optional<Quantizer> of(const Expr& integer);

  /// Takes on a clamp of the real number.
  void narrowTo(double least, double most);
};

}  // namespace onnx2rv::ir
