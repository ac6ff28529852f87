// A bias and a clamp keep the order of a channel's numbers, so they commute with the maximum over a window.
#include "ir/linear.h"
#include "ir/passes/passes.h"

namespace onnx2rv::ir {
namespace {

/// Returns the one load of which the nest takes maxima, if it does nothing else.
Expr pooledLoadOf(const Nest& nest) {
  Expr term = nest.value;
  while (term.op() == Op::Maximum && term.operand(1).operands().empty()) term = Expr(term.operand(0));
  return !nest.ordered && term != nest.value && term.op() == Op::Load ? term : Expr();
}

void moveEpilogue(Contraction& layer, Nest& pool, const Expr& load) {
  const std::optional<Indices> at =
      unflatten(load.operand(0), {load.source().count() / layer.outputs(), layer.outputs()});
  if (!at || !(*at)[1].dependsOnlyOn(pool.axes)) return;
  if (layer.bias) pool.value = pool.value + ir::load(std::exchange(layer.bias, {}), (*at)[1]);
  pool.value = clamp(pool.value, std::exchange(layer.low, -INFINITY), std::exchange(layer.high, INFINITY));
}

}  // namespace

Function poolBeforeEpilogues(Function function) {
  const std::unordered_map<Value, int> users = countUsers(function);
  for (BasicBlock& block : function.blocks) {
    std::unordered_map<Value, Contraction*> layers;
    for (Instruction& instruction : block.instructions) {
      if (auto* layer = std::get_if<Contraction>(&instruction.operation)) {
        if (isFloat(instruction.result.type()) && !layer->residual) layers.emplace(instruction.result, layer);
        continue;
      }
      std::vector<Nest>& nests = std::get<Compute>(instruction.operation).nests;
      const Expr load = nests.size() == 1 ? pooledLoadOf(nests[0]) : Expr();
      if (!load || !layers.contains(load.source()) || users.at(load.source()) != 1) continue;
      if (2 * instruction.result.count() <= load.source().count())
        moveEpilogue(*layers.at(load.source()), nests[0], load);
    }
  }
  return function;
}

}  // namespace onnx2rv::ir
