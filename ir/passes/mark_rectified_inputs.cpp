#include <algorithm>
#include <unordered_map>

#include "ir/passes/passes.h"

namespace onnx2rv::ir {
namespace {

/// These are the tensors that have been raised to some floor, each with that floor.
using Floors = std::unordered_map<Value, double>;

/// Returns the literal that stands in for all the smaller values of the expression, if there is one.
std::optional<double> floorOf(const Expr& expr, const Floors& floors) {
  const auto valueOf = [](const Expr& x) {
    return x.isLiteral() ? std::optional(realOf(x.number(), x.type())) : std::nullopt;
  };
  switch (expr.op()) {
    case Op::Max: return valueOf(expr.operand(expr.operand(0).isLiteral() ? 0 : 1));
    case Op::Select: {
      // Quantising writes its lower bound as `low < x ? x : low`, which also takes a NaN there.
      const Expr& test = expr.operand(0);
      return test.op() == Op::Less && test.operand(1) == expr.operand(1) ? valueOf(expr.operand(2)) : std::nullopt;
    }
    case Op::Min:
    case Op::Cast: return floorOf(expr.operand(0), floors);
    case Op::Load: return floors.contains(expr.source()) ? std::optional(floors.at(expr.source())) : std::nullopt;
    default: return std::nullopt;
  }
}

}  // namespace

Function markRectifiedInputs(Function function) {
  Floors floors;
  for (BasicBlock& block : function.blocks) {
    for (Instruction& instruction : block.instructions) {
      if (auto* layer = std::get_if<Contraction>(&instruction.operation)) {
        const auto zero = static_cast<double>(layer->quantization ? layer->quantization->inputZero : 0);
        layer->rectified |= floors.contains(layer->input) && floors.at(layer->input) == zero;
        floors.emplace(instruction.result, layer->low);
        continue;
      }
      const std::vector<Nest>& nests = std::get<Compute>(instruction.operation).nests;
      if (const std::optional<double> least = nests.size() == 1 ? floorOf(nests[0].value, floors) : std::nullopt)
        floors.emplace(instruction.result, *least);
    }
  }
  return function;
}

}  // namespace onnx2rv::ir
