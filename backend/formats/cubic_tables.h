// Functions on a short interval as tables of cubics, in integer arithmetic. Both fixed-point formats use them.
#pragma once

#include <functional>
#include <map>
#include <string>

#include "ir/expr.h"

namespace onnx2rv::backend {

inline ir::Expr wide(const ir::Expr& integer) { return cast(integer, ir::ElementType::Int64); }
inline ir::Expr upperWordOfProduct(const ir::Expr& a, const ir::Expr& b) {
  return cast((wide(a) * wide(b)) >> 32, ir::ElementType::Int32);
}

/// A table's values are int32s with this many fraction bits.
constexpr int kTableFraction = 29;

/// Each table is made once for its name. A `position` is a uint32 that stands for position / 2^32.
class CubicTables {
 public:
  /// Evaluates `function`, which must stay within -2..2, by one of 2^segmentBits cubics.
  ir::Expr lookUp(const std::string& name, const std::function<double(double)>& function, int segmentBits,
                  const ir::Expr& position);
  ir::Expr exp2(const ir::Expr& position);
  /// The position must be zero, or at least a quarter.
  ir::Expr sqrt(const ir::Expr& position);

 private:
  std::map<std::string, ir::Value> tables_;
};

}  // namespace onnx2rv::backend
