// What a nest computes only for the rare arms of its Selects, such as a function's special cases.
#pragma once

#include <unordered_set>

#include "ir/nest.h"

namespace onnx2rv::backend {

/// Whether it came from ir::selectRarely.
inline bool isRareSelect(const ir::Expr& node) {
  return node.op() == ir::Op::Select && node.operand(0).op() == ir::Op::Unlikely;
}

/// Returns the nodes that nothing but a rare arm needs. None of them is a loop, or has anything to report.
std::unordered_set<ir::Expr> nodesOfRareArms(std::span<const ir::Expr> roots);

}  // namespace onnx2rv::backend
