#include "ir/passes/epilogue.h"

#include "ir/interpreter.h"
#include "ir/linear.h"
#include "support/algorithms.h"

namespace onnx2rv::ir {
namespace {

/// One contraction may absorb a chain of any length. The instructions of a node lie together, so only the last
/// origins can come again.
std::vector<Origin> joined(std::vector<Origin> origins, const std::vector<Origin>& later) {
  constexpr size_t kRecent = 32;
  for (const Origin& origin : later) {
    if (!contains(std::span(origins).last(std::min(origins.size(), kRecent)), origin)) origins.push_back(origin);
  }
  return origins;
}

}  // namespace

bool Epilogue::isAlignedLoad(const Expr& expr) const {
  return expr.op() == Op::Load && expr.source().count() == product_.count() &&
         Linear::of(expr.operand(0)) == Linear::of(nest_.address);
}

bool Epilogue::readsProduct(const Expr& expr) const {
  return std::ranges::any_of(nodesOf(expr),
                             [&](const Expr& node) { return node.op() == Op::Load && node.source() == product_; });
}

std::optional<std::vector<double>> Epilogue::perChannel(const Expr& expr) const {
  const int64_t channels = product_.dim(3);
  if (expr.isLiteral()) return std::vector(channels, realOf(expr.number(), expr.type()));
  const std::optional<Indices> indices = unflatten(nest_.address, {product_.count() / channels, channels});
  if (!indices) return std::nullopt;
  Nest table{{}, (*indices)[1], expr};
  for (const Expr& axis : nest_.axes) {
    if (table.address.dependsOn(axis)) {
      table.axes.push_back(axis);
    } else if (expr.dependsOn(axis)) {
      return std::nullopt;
    }
  }
  const std::optional<Tensor> values = evaluateConstant({Value(expr.type(), {channels}), Compute{{}, {table}}, {}});
  return values ? std::optional(values->reals()) : std::nullopt;
}

Function absorbEpilogues(Function function, const Absorber& absorb) {
  const std::unordered_map<Value, int> users = countUsers(function);
  for (BasicBlock& block : function.blocks) {
    std::unordered_map<Value, Instruction*> contractions;
    const auto grow = [&](Instruction& instruction, const Nest& nest) {
      std::vector<Instruction*> candidates;
      for (const Value& operand : operandsOf(instruction)) {
        const bool fits = operand.count() == instruction.result.count() && operand.type() == instruction.result.type();
        if (!fits || !contractions.contains(operand) || users.at(operand) != 1) continue;
        // A whole contraction would read a residual past the end of its run-time length.
        if (nest.isFixed() || std::get<Contraction>(contractions[operand]->operation).lengths.any())
          candidates.push_back(contractions[operand]);
      }
      // The contraction moves down to its epilogue, so the latest one disturbs the order of the block least.
      std::ranges::sort(candidates, std::greater());
      for (Instruction* producer : candidates) {
        std::optional<Contraction> grown = absorb(std::get<Contraction>(producer->operation), {nest, producer->result});
        if (!grown) continue;
        std::vector<Origin> origins = joined(std::move(producer->origins), instruction.origins);
        instruction = {instruction.result.reshaped(producer->result.shape()), std::move(*grown), std::move(origins)};
        return;
      }
    };
    for (Instruction& instruction : block.instructions) {
      const auto* compute = std::get_if<Compute>(&instruction.operation);
      if (compute != nullptr && compute->nests.size() == 1 && isFloat(instruction.result.type()) &&
          denseAxes(compute->nests[0], instruction.result.count())) {
        grow(instruction, Nest(compute->nests[0]));
      }
      if (std::holds_alternative<Contraction>(instruction.operation)) contractions[instruction.result] = &instruction;
    }
  }
  return function;
}

}  // namespace onnx2rv::ir
