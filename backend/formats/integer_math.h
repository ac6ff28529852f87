// The functions of a float32 in integer arithmetic, each to within a few units in the last place. A function reduces
// its argument to a short interval, evaluates a cubic from a table there, and rounds once.
#pragma once

#include "backend/formats/scaled.h"
#include "backend/formats/turns.h"

namespace onnx2rv::backend {

class IntegerMath {
 public:
  /// A rule for ir::Rewriter. It leaves only sums, products, quotients and comparisons of floats.
  ir::Expr expand(const ir::Expr& node);

 private:
  using Function = std::function<double(double)>;

  ir::Expr exp(const ir::Expr& x);
  /// Returns function(u), and u times that, for u = e^-|x|.
  std::pair<ir::Expr, Scaled> ofDecay(const std::string& name, const Function& function, const FloatFields& x);
  ir::Expr sigmoid(const ir::Expr& x);
  ir::Expr softplus(const ir::Expr& x);
  /// Returns the logarithm of the magnitude, which must be finite and not zero.
  Scaled log2(const FloatFields& x);
  ir::Expr log(const ir::Expr& x);
  ir::Expr pow(const ir::Expr& x, const ir::Expr& y);
  ir::Expr sqrt(const ir::Expr& x);
  ir::Expr sine(const ir::Expr& x, bool isCosine);
  ir::Expr atan(const ir::Expr& x);
  /// Returns the bits of an odd function's magnitude, for an argument that is under 2^limitBits.
  ir::Expr oddFunction(const std::string& name, const Function& function, int limitBits, const FloatFields& x);
  /// The function is odd, and is 1 from 2^limitBits on.
  ir::Expr levellingOff(const std::string& name, const Function& function, int limitBits, const ir::Expr& x);

  CubicTables tables_;
  Turns turns_;
};

}  // namespace onnx2rv::backend
