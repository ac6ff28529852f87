// The functions of a float32 as expressions: they fuse, run on vectors, and need no libm.
#pragma once

#include "backend/formats/integer_math.h"
#include "backend/formats/turns.h"

namespace onnx2rv::backend {

class FloatMath {
 public:
  explicit FloatMath(bool hasFpu) : hasFpu_(hasFpu) {}

  /// A rule for ir::Rewriter that spells out every function of a float32 but its square root, and those of a float64
  /// that libm lacks.
  ir::Expr expand(const ir::Expr& node);

 private:
  ir::Expr sine(const ir::Expr& x, bool isCosine);

  bool hasFpu_;
  Turns turns_;
  IntegerMath integers_;
};

}  // namespace onnx2rv::backend
