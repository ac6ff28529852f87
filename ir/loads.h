// Finding what expressions read, without a walk through their index arithmetic.
#pragma once

#include <span>
#include <vector>

#include "ir/expr.h"

namespace onnx2rv::ir {

/// Whether it is a Load, or has one anywhere below it.
bool hasLoads(const Expr& expr);
/// The Loads among nodesOf(roots), in the same order.
std::vector<Expr> loadsOf(std::span<const Expr> roots);

}  // namespace onnx2rv::ir
