// The transcendental functions in fixed point. Each reduces its argument to a short interval, and evaluates a cubic
// from a table there.
#pragma once

#include <functional>
#include <string>

#include "backend/formats/q16/fixed.h"

namespace onnx2rv::backend::q16 {

class Functions {
 public:
  Fixed exp(const Fixed& x);
  /// Saturates at zero and below.
  Fixed log(const Fixed& x);
  /// Zero, with a report, below zero.
  Fixed sqrt(const Fixed& x);
  Fixed tanh(const Fixed& x);
  Fixed erf(const Fixed& x);
  /// Returns the sine of an angle in whole turns.
  Fixed sine(const Fixed& turns);
  Fixed atan(const Fixed& x);

 private:
  Fixed lookUp(const std::string& name, const std::function<double(double)>& function, int segmentBits,
               const ir::Expr& position);
  /// An odd function that is 1, to the last bit, from 2^limitBits on.
  Fixed levellingOff(const std::string& name, double (*function)(double), int limitBits, int segmentBits,
                     const Fixed& x);

  CubicTables tables_;
};

}  // namespace onnx2rv::backend::q16
