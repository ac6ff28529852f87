// A residual sum and a clamp cost one or two instructions while the sum is still in a register. Anything heavier
// would be repeated for every register of a tile, and stays a loop of its own.
#include <algorithm>

#include "ir/passes/epilogue.h"
#include "ir/passes/passes.h"

namespace onnx2rv::ir {
namespace {

std::optional<Contraction> computing(const Expr& expr, const Contraction& original, const Epilogue& epilogue) {
  if (epilogue.isProduct(expr)) return original;
  if (expr.op() != Op::Add && expr.op() != Op::Min && expr.op() != Op::Max) return std::nullopt;
  const size_t side = epilogue.readsProduct(expr.operand(0)) ? 0 : 1;
  const Expr& other = expr.operand(1 - side);
  std::optional<Contraction> contraction = computing(expr.operand(side), original, epilogue);
  if (!contraction) return std::nullopt;

  if (expr.op() == Op::Add) {
    const bool isResidual = epilogue.isAlignedLoad(other) && !epilogue.isProduct(other) && !other.source().isConstant();
    if (!isResidual || contraction->residual || contraction->clamps()) return std::nullopt;
    contraction->residual = other.source();
    return contraction;
  }
  if (!other.isLiteral() || !std::isfinite(other.number().real)) return std::nullopt;
  // A bound that takes every result out of a fixed-point range stays in a nest, which reports that.
  constexpr double kLargestBound = 16384;
  if ((expr.op() == Op::Max ? other.number().real : -other.number().real) > kLargestBound) return std::nullopt;
  for (double* bound : {&contraction->low, &contraction->high}) {
    *bound = expr.op() == Op::Min ? std::min(*bound, other.number().real) : std::max(*bound, other.number().real);
  }
  return contraction;
}

}  // namespace

Function fuseEpilogues(Function function) {
  return absorbEpilogues(std::move(function), [](const Contraction& contraction, const Epilogue& epilogue) {
    return computing(epilogue.value(), contraction, epilogue);
  });
}

}  // namespace onnx2rv::ir
