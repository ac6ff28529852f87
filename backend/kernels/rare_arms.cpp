#include "backend/kernels/rare_arms.h"

#include "ir/traverse.h"

namespace onnx2rv::backend {
namespace {

void removeWhatIsNeeded(const ir::Expr& node, std::unordered_set<ir::Expr>& rest) {
  if (rest.erase(node) == 0) return;
  for (size_t index = 0; index < node.operands().size(); ++index) {
    if (index != 1 || !isRareSelect(node)) removeWhatIsNeeded(node.operand(index), rest);
  }
}

}  // namespace

std::unordered_set<ir::Expr> nodesOfRareArms(std::span<const ir::Expr> roots) {
  const std::vector<ir::Expr> nodes = nodesOf(roots);
  std::unordered_set<ir::Expr> rest(nodes.begin(), nodes.end());
  for (const ir::Expr& root : roots) removeWhatIsNeeded(root, rest);
  for (const ir::Expr& node : nodes) {
    if (isReduction(node.op()) || node.op() == ir::Op::Checked || maySaturate(node)) removeWhatIsNeeded(node, rest);
  }
  return rest;
}

}  // namespace onnx2rv::backend
