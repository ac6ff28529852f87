// Attention multiplies a query by the transposed keys, which exporters may scale as well. For the single query of a
// decoder's step, that copy of the whole cache costs more than the product, and a contraction reads either order.
#include "ir/builder.h"
#include "ir/linear.h"
#include "ir/passes/passes.h"

namespace onnx2rv::ir {
namespace {

/// weights = transposed(source) * factor.
struct Transposition {
  Value source;
  /// A literal, or nothing.
  Expr factor;
};

/// A larger factor might saturate a fixed-point query.
bool shrinks(const Expr& factor) {
  return factor.isLiteral() && isFloat(factor.type()) && std::abs(factor.number().real) <= 1;
}

std::optional<Transposition> asTransposition(const Compute& compute, const Value& weights) {
  if (compute.initial || compute.nests.size() != 1) return std::nullopt;
  const Nest& nest = compute.nests[0];
  const bool scales = nest.value.op() == Op::Multiply && shrinks(nest.value.operand(1));
  const Expr element = scales ? nest.value.operand(0) : nest.value;
  if (element.op() != Op::Load || element.source().count() != weights.count() || !denseAxes(nest, weights.count()))
    return std::nullopt;
  const Dims swapped{weights.dim(0), weights.dim(2), weights.dim(1)};
  const std::optional<Indices> at = unflatten(nest.address, weights.dims());
  if (!at || !(Linear::of(element.operand(0)) == Linear::of(flatten({(*at)[0], (*at)[2], (*at)[1]}, swapped))))
    return std::nullopt;
  return Transposition{element.source().reshaped(shapeOf(swapped)), scales ? nest.value.operand(1) : Expr()};
}

bool readsEachWeightOnce(const Contraction& contraction, const Value& result) {
  return result.count() == contraction.weights.dim(0) * contraction.outputs();
}

Instruction scaledInput(const Contraction& contraction, const Expr& factor, const std::vector<Origin>& origins) {
  const Value& value = contraction.input;
  Compute compute = copyWithin({Extent::upTo(value.dim(0), contraction.lengths.images), value.dim(1), value.dim(2),
                                Extent::upTo(value.dim(3), contraction.lengths.reductionSize)},
                               value);
  compute.nests[0].value = compute.nests[0].value * factor;
  return {value.like(value.shape()), std::move(compute), origins};
}

}  // namespace

Function readWeightsUntransposed(Function function) {
  for (BasicBlock& block : function.blocks) {
    std::unordered_map<Value, size_t> positions;
    std::vector<Instruction> kept;
    for (Instruction& instruction : block.instructions) {
      auto* contraction = std::get_if<Contraction>(&instruction.operation);
      if (contraction == nullptr) {
        positions.emplace(instruction.result, kept.size());
      } else if (positions.contains(contraction->weights) && readsEachWeightOnce(*contraction, instruction.result)) {
        const Instruction& producer = kept[positions.at(contraction->weights)];
        if (const auto found = asTransposition(std::get<Compute>(producer.operation), contraction->weights)) {
          contraction->weights = found->source;
          contraction->outputsLast = !contraction->outputsLast;
          if (found->factor) {
            kept.push_back(scaledInput(*contraction, found->factor, producer.origins));
            contraction->input = kept.back().result;
          }
        }
      }
      kept.push_back(std::move(instruction));
    }
    block.instructions = std::move(kept);
  }
  return function;
}

}  // namespace onnx2rv::ir
