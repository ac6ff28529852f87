// Floats as Q16.16.
#include <algorithm>
#include <unordered_set>

#include "backend/formats/number_format.h"
#include "backend/formats/q16/contractions.h"
#include "backend/formats/q16/limits.h"
#include "backend/formats/q16/lowering.h"

namespace onnx2rv::backend {
namespace {

using ir::Op;

/// The results of a Relu, and what pooling and the like make of them.
std::unordered_set<ir::Value> nonNegativeValues(const ir::Function& function) {
  std::unordered_set<ir::Value> values;
  const auto nestIsNonNegative = [&](const ir::Nest& nest) {
    std::unordered_set<ir::Expr> nodes;
    const auto known = [&](const ir::Expr& node) { return nodes.contains(node); };
    for (const ir::Expr& node : nodesOf(nest.value)) {
      const Op op = node.op();
      const bool keepsSign = op == Op::Add || op == Op::Multiply || op == Op::Min;
      if ((op == Op::Literal && node.number().real >= 0) || (op == Op::Load && values.contains(node.source())) ||
          op == Op::Sigmoid || op == Op::Softplus || (op == Op::Max && std::ranges::any_of(node.operands(), known)) ||
          (keepsSign && std::ranges::all_of(node.operands(), known)) || (isReduction(op) && known(node.operand(0)))) {
        if (isFloat(node.type())) nodes.insert(node);
      }
    }
    return known(nest.value);
  };
  for (const ir::BasicBlock& block : function.blocks) {
    for (const ir::Instruction& instruction : block.instructions) {
      const auto* compute = std::get_if<ir::Compute>(&instruction.operation);
      const bool nonNegative = compute != nullptr
                                   ? !compute->initial && std::ranges::all_of(compute->nests, nestIsNonNegative)
                                   : std::get<ir::Contraction>(instruction.operation).low >= 0;
      if (nonNegative) values.insert(instruction.result);
    }
  }
  return values;
}

class Q16Lowering final : public FormatLowering {
 public:
  Q16Lowering(Module& module, const ir::Function& function)
      : module_(module), nonNegative_(nonNegativeValues(function)), lowering_(function) {}

  ir::Nest lower(const ir::Nest& nest, const ir::Value& result) override { return lowering_.lower(nest, result); }
  ir::Value stored(const ir::Value& value) override { return lowering_.stored(value); }
  ir::Value originalOf(const ir::Value& stored) const override { return lowering_.originalOf(stored); }

  void notePart(const ir::Value& part, const ir::Value& whole) override {
    if (nonNegative_.contains(whole)) nonNegative_.insert(part);
  }

  std::unique_ptr<Arithmetic> arithmeticFor(const ir::Contraction& contraction, const ir::Value& result,
                                            Width widest) override {
    if (!isFloat(result.type())) return nullptr;
    // Plain loops are slower, but keep 32 fraction bits of every weight and product.
    if (contraction.weights.isConstant() && q16::spansManyScales(contraction.weights.constant())) return nullptr;
    const Isa& isa = module_.isa();
    if (widest == Width::Scalar && isa.xlen() == 64 && isa.canMultiply() && contraction.weights.isConstant())
      return q16::makeWideArithmetic(module_, contraction);
    return q16::makeHeadroomArithmetic(module_, contraction, result, nonNegative_.contains(contraction.input), widest);
  }

 private:
  Module& module_;
  std::unordered_set<ir::Value> nonNegative_;
  q16::Lowering lowering_;
};

}  // namespace

NumberFormat q16Format() {
  return {.name = "q16",
          .floats = ir::Encoding::perTensor(ir::DataType::Int32, std::ldexp(1.0, -q16::kTensorFraction)),
          .tensorType = "q16.16",
          .start = [](Module& module, const ir::Function& function, Goal /*goal*/) -> std::unique_ptr<FormatLowering> {
            return std::make_unique<Q16Lowering>(module, function);
          },
          .findLimits = q16::findLimits};
}

}  // namespace onnx2rv::backend
