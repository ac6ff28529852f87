#include <algorithm>
#include <unordered_map>

#include "ir/passes/passes.h"

namespace onnx2rv::ir {
namespace {

/// These are the tensors that have been raised to some floor, each with that floor.
using Floors = std::unordered_map<Value, double>;

/// Returns the literal that stands in for all the smaller values of the expression, if there is one.
std::optional<double> floorOf(const Expr& expr, const Floors& floors) {
  const auto literalAmong = [&](size_t first) -> std::optional<double> {
    for (const Expr& operand : std::span(expr.operands()).subspan(first)) {
      if (operand.isLiteral()) return realOf(operand.number(), operand.type());
    }
    return std::nullopt;
  };
  switch (expr.op()) {
    case Op::Max: return literalAmong(0);
    case Op::Select: return literalAmong(1);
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
