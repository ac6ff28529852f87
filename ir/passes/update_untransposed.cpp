// PyTorch exports `cache[:, :, i] = row` as a ScatterND between two transposes. Here the first one moves below the
// update, where it cancels the second, and the row is written in place.
#include <algorithm>

#include "ir/linear.h"
#include "ir/passes/passes.h"

namespace onnx2rv::ir {
namespace {

/// A copy of a whole tensor in another order.
struct Permutation {
  /// The nest has its axes in memory order.
  Nest nest;

  const Value& source() const { return nest.value.source(); }

  std::optional<Expr> sourceAddress(const Expr& address) const {
    Dims dims;
    for (const Expr& axis : nest.axes) dims.push_back(axis.tripCount());
    const std::optional<Indices> indices = unflatten(address, dims);
    if (!indices) return std::nullopt;
    Rewriter bind;
    for (size_t axis = 0; axis < dims.size(); ++axis) bind.replace(nest.axes[axis], (*indices)[axis]);
    return bind(nest.value.operand(0));
  }
};

std::optional<Permutation> asPermutation(const Compute& compute, const Value& result) {
  if (compute.initial || compute.nests.size() != 1) return std::nullopt;
  Nest nest = compute.nests[0];
  const std::optional<std::vector<Expr>> axes = denseAxes(nest, result.count());
  if (!axes || nest.value.op() != Op::Load || nest.value.source().count() != result.count() ||
      !std::ranges::all_of(*axes, [](const Expr& axis) { return axis.operands().empty(); }) ||
      !denseAxes({nest.axes, nest.value.operand(0), nest.value}, result.count()))
    return std::nullopt;
  nest.axes = *axes;
  return Permutation{std::move(nest)};
}

/// Returns the same update, made to the permutation's source.
std::optional<Instruction> updateOfSource(const Instruction& update, const Permutation& permutation) {
  Compute compute = std::get<Compute>(update.operation);
  const Value result = update.result.like(permutation.source().shape());
  bool possible = true;
  const auto moved = [&](const Expr& address) {
    const std::optional<Expr> found = permutation.sourceAddress(address);
    possible = possible && found.has_value();
    return found.value_or(address);
  };
  Rewriter redirect([&](const Expr& node) {
    if (node.op() != Op::Load) return node;
    possible = possible && node.source() != compute.initial;
    return node.source() == update.result ? load(result, moved(node.operand(0))) : node;
  });
  for (Nest& nest : compute.nests) {
    nest = rewritten(nest, redirect);
    nest.address = moved(nest.address);
  }
  compute.initial = permutation.source();
  return possible ? std::optional(Instruction{result, std::move(compute), update.origins}) : std::nullopt;
}

}  // namespace

Function updateUntransposed(Function function) {
  const std::unordered_map<Value, int> users = countUsers(function);
  const auto isUsedOnce = [&](const Value& value) {
    return !value.isConstant() && users.contains(value) && users.at(value) == 1;
  };
  for (BasicBlock& block : function.blocks) {
    std::unordered_map<Value, Permutation> permutations;
    std::vector<Instruction> kept;
    for (Instruction& instruction : block.instructions) {
      auto* compute = std::get_if<Compute>(&instruction.operation);
      if (compute != nullptr && compute->initial && permutations.contains(compute->initial)) {
        const Permutation& permutation = permutations.at(compute->initial);
        if (std::optional<Instruction> update = updateOfSource(instruction, permutation)) {
          Nest copy = permutation.nest;
          copy.value = load(update->result, copy.value.operand(0));
          kept.push_back(std::move(*update));
          *compute = {{}, {std::move(copy)}};
        }
      } else if (compute != nullptr && isUsedOnce(instruction.result)) {
        std::optional<Permutation> permutation = asPermutation(*compute, instruction.result);
        if (permutation && isUsedOnce(permutation->source()))
          permutations.emplace(instruction.result, std::move(*permutation));
      }
      kept.push_back(std::move(instruction));
    }
    block.instructions = std::move(kept);
  }
  return function;
}

}  // namespace onnx2rv::ir
