// A language model often takes its last layer's weights from its table of embeddings. Exporters write that as one
// constant, as a Transpose of it or as a second copy, so it is the elements that are compared.
#include <algorithm>

#include "ir/passes/passes.h"
#include "support/algorithms.h"

namespace onnx2rv::ir {
namespace {

/// Reading weights output by output is slower, which only a table of some size makes up for.
constexpr int64_t kLeastTiedElements = 4096;

bool hasRowsOf(const Contraction& contraction, const Value& table) {
  if (contraction.weights.count() != table.count()) return false;
  const Tensor weights = contraction.weights.stored();
  const Tensor rows = table.stored();
  if (weights.type() != rows.type()) return false;
  const int64_t terms = contraction.reductionSize();
  const int64_t termStride = contraction.weightIndex(0, 0, 1);
  for (int64_t output = 0; output < contraction.outputs(); ++output) {
    const int64_t first = contraction.weightIndex(0, output, 0);
    for (int64_t term = 0; term < terms; ++term) {
      if (weights.real(first + term * termStride) != rows.real(output * terms + term)) return false;
    }
  }
  return true;
}

}  // namespace

Function tieTables(Function function) {
  std::vector<Value> tables;
  for (BasicBlock& block : function.blocks) {
    for (Instruction& instruction : block.instructions) {
      if (!std::holds_alternative<Compute>(instruction.operation)) continue;
      for (const Value& operand : operandsOf(instruction)) {
        if (operand.isConstant() && operand.count() >= kLeastTiedElements) appendOnce(tables, operand);
      }
    }
  }
  for (BasicBlock& block : function.blocks) {
    for (Instruction& instruction : block.instructions) {
      auto* layer = std::get_if<Contraction>(&instruction.operation);
      if (layer == nullptr || !layer->weights.isConstant() || layer->weights.dim(0) > 1 || layer->groups > 1) continue;
      layer->tied = std::ranges::any_of(tables, [&](const Value& table) { return hasRowsOf(*layer, table); });
    }
  }
  return function;
}

}  // namespace onnx2rv::ir
