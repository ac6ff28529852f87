// Operations on float32 that a few integer operations on its bits can do. They need no call, and they run on vectors.
#pragma once

#include <optional>

#include "ir/expr.h"

namespace onnx2rv::backend {

inline ir::Expr biasedExponentOf(const ir::Expr& x) {
  return cast((bitCast(x, ir::ElementType::UInt32) << 1) >> 24, ir::ElementType::Int32);
}
/// The leading one is in bit 31 of this uint32. It is right for a normal number.
inline ir::Expr significandOf(const ir::Expr& x) {
  return (bitCast(x, ir::ElementType::UInt32) << 8) | (int64_t{1} << 31);
}

/// Returns nothing unless the float is a literal power of two, which is a normal float32 and has such a reciprocal.
std::optional<int> exponentOfPowerOfTwo(const ir::Expr& x);

/// A rule for ir::Rewriter that does so for comparisons, Min, Max and their reductions, Floor, Round and products with
/// a power of two. It also makes a difference a sum.
ir::Expr onFloatBits(const ir::Expr& node);

/// A rule that spells out Ldexp. In scalar code its routine is faster.
ir::Expr expandLdexp(const ir::Expr& node);

}  // namespace onnx2rv::backend
