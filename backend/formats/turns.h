// Payne and Hanek's reduction of an angle, which is exact enough for the largest float32.
#pragma once

#include "ir/expr.h"

namespace onnx2rv::backend {

class Turns {
 public:
  /// Returns what is left of `radians` without its whole turns, as an int64 in which a turn is 2^64. The angle must be
  /// finite, and at least 2^-15 in magnitude.
  ir::Expr of(const ir::Expr& radians);

 private:
  /// All the nests share this table.
  ir::Value windows_;
};

}  // namespace onnx2rv::backend
