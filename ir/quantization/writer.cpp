#include "ir/quantization/writer.h"

#include <utility>

#include "ir/builder.h"
#include "ir/quantization/patterns.h"

namespace onnx2rv::ir {
namespace {

template <class Formula>
Compute mapped(Compute compute, Formula formula) {
  for (Nest& nest : compute.nests) nest.value = formula(nest.value);
  return compute;
}

Compute dequantizationOf(const Value& integers, ElementType type) {
  const Encoding& encoding = integers.encoding();
  return mapped(copyOf(integers), [&](const Expr& x) {
    return cast(cast(x, ElementType::Int32) - encoding.zeroPoint(), type) * encoding.scale();
  });
}

class RoundingWriter {
 public:
  RoundingWriter(const Dataflow& dataflow, const Selection& selection, const Roundings& roundings)
      : dataflow_(dataflow), selection_(selection), roundings_(roundings), function_(dataflow.function()) {}

  void quantizeInput(size_t index) {
    BasicBlock& entry = function_.blocks[0];
    const Value real = entry.parameters[index];
    if (!selection_.bornAsIntegers.contains(real)) return;
    Port& port = function_.inputs[index];
    port.encoding = roundings_.tensors.at(real).encoding;
    port.type = port.encoding.heldType();
    entry.parameters[index] = Value(port.type, real.shape(), port.encoding);
    integers_.emplace(real, Integers{entry.parameters[index], {{"Input", port.name}}});
  }

  Function write() && {
    for (BasicBlock& block : function_.blocks) write(block);
    return std::move(function_);
  }

 private:
  struct Integers {
    Value value;
    std::vector<Origin> origins;
  };

  void write(BasicBlock& block) {
    dequantized_.clear();
    const std::vector<Instruction> instructions = std::exchange(block.instructions, {});
    for (const Value& parameter : block.parameters) {
      if (!roundings_.tensors.contains(parameter)) continue;
      // Passes keep the lengths in a shape up to date only for inputs.
      const Shape shape = &block == function_.blocks.data() ? parameter.shape() : shapeOf(parameter.bounds());
      round(block, parameter, copyWithin(shape, parameter), {{"Quantize", "carried value"}});
    }
    for (const Instruction& instruction : instructions) {
      const Value& result = instruction.result;
      Instruction rewritten = withRoundedOperands(block, withRoundedWeights(instruction));
      block.instructions.push_back(std::move(rewritten));
      if (roundings_.tensors.contains(result))
        round(block, result, copyWhereStored(instruction, result), instruction.origins);
    }
    // A probe shows a tensor as the next layer gets it.
    auto* exit = std::get_if<Return>(&block.terminator);
    for (size_t index = 0; exit != nullptr && index < exit->values.size(); ++index) {
      if (dataflow_.isProbe(index)) exit->values[index] = roundedIn(block, exit->values[index]);
    }
  }

  void round(BasicBlock& block, const Value& real, const Compute& copy, const std::vector<Origin>& origins) {
    const Rounding& rounding = roundings_.tensors.at(real);
    const Encoding& encoding = rounding.encoding;
    const auto limits = roundings_.limits.find(real);
    const auto quantize = [&](const Expr& x) {
      Expr step = nearestInteger(x / encoding.scale(), encoding.zeroPoint(), rounding.steps, encoding.heldType());
      if (limits == roundings_.limits.end()) return step;
      const Expr isInside = (x >= limits->second.low) & (x <= limits->second.high);
      return apply(Op::Overflowed, {step, logicalNot(isInside)});
    };
    const Value integers(encoding.heldType(), shapeOf(real.bounds()), encoding);
    block.instructions.push_back({integers, mapped(copy, quantize), origins});
    integers_.emplace(real, Integers{integers, origins});
  }

  /// Each block dequantises for itself, since only then can its nests read the integers where they are.
  Value roundedIn(BasicBlock& block, const Value& real) {
    const auto found = integers_.find(real);
    if (found == integers_.end()) return real;
    const auto& [integers, origins] = found->second;
    const auto [entry, isNew] = dequantized_.try_emplace(real, real.type(), shapeOf(real.bounds()));
    if (isNew) block.instructions.push_back({entry->second, dequantizationOf(integers, real.type()), origins});
    return entry->second.reshaped(real.shape());
  }

  Instruction withRoundedOperands(BasicBlock& block, const Instruction& instruction) {
    const bool onlyServesProbes = dataflow_.definitionOf(instruction.result) == nullptr;
    Substitution substitute;
    for (const Value& operand : operandsOf(instruction)) {
      if (integers_.contains(operand) && (onlyServesProbes || selection_.readsRounded(instruction, operand)))
        substitute.add(operand, roundedIn(block, operand));
    }
    return substitute(instruction);
  }

  Instruction withRoundedWeights(Instruction instruction) const {
    if (std::holds_alternative<Compute>(instruction.operation)) return roundings_.tables(std::move(instruction));
    const auto found = roundings_.layers.find(instruction.result);
    if (found == roundings_.layers.end()) return instruction;
    const RoundedWeights& rounded = found->second;
    auto& layer = std::get<Contraction>(instruction.operation);
    layer.weights = rounded.weights.reshaped(layer.weights.shape());
    if (!layer.bias && rounded.biasCorrection.empty()) return instruction;

    std::vector<double> bias = layer.bias ? layer.bias.constant().reals() : std::vector<double>(layer.outputs());
    for (size_t output = 0; output < rounded.biasCorrection.size(); ++output)
      bias[output] += rounded.biasCorrection[output];
    // A bias of whole units of the integer sum can start that sum.
    const auto input = roundings_.tensors.find(layer.input);
    const bool requantizes = roundings_.tensors.contains(instruction.result);
    if (selection_.ofIntegers.contains(instruction.result) && requantizes && input != roundings_.tensors.end()) {
      for (size_t output = 0; output < bias.size(); ++output) {
        const double unit = input->second.encoding.scale() * rounded.scales.at(output);
        bias[output] = std::nearbyint(bias[output] / unit) * unit;
      }
    }
    layer.bias = Value(Tensor::ofReals(instruction.result.type(), {layer.outputs()}, bias));
    return instruction;
  }

  const Dataflow& dataflow_;
  const Selection& selection_;
  const Roundings& roundings_;
  Function function_;
  /// Both are listed by the float tensors that they stand for.
  std::unordered_map<Value, Integers> integers_;
  std::unordered_map<Value, Value> dequantized_;
};

}  // namespace

Function writeRoundings(const Dataflow& dataflow, const Selection& selection, const Roundings& roundings,
                        InputPorts ports) {
  RoundingWriter writer(dataflow, selection, roundings);
  for (size_t index = 0; ports == InputPorts::Quantized && index < dataflow.function().inputs.size(); ++index)
    writer.quantizeInput(index);
  return std::move(writer).write();
}

std::vector<ResidualSum> separateResiduals(Function& function, const LayerFilter& mayQuantize) {
  std::vector<ResidualSum> sums;
  for (BasicBlock& block : function.blocks) {
    for (Instruction& instruction : std::exchange(block.instructions, {})) {
      const auto* fused = std::get_if<Contraction>(&instruction.operation);
      if (fused != nullptr && fused->residual && fused->weights.isConstant() && mayQuantize(instruction)) {
        Contraction alone = *fused;
        alone.residual = {};
        alone.low = -INFINITY;
        alone.high = INFINITY;
        const Value product(instruction.result.type(), instruction.result.shape());
        sums.push_back({product, fused->residual, instruction.result});
        block.instructions.push_back({product, alone, instruction.origins});
        instruction.operation = mapped(copyWhereStored(block.instructions.back(), product), [&](const Expr& x) {
          return clamp(x + load(fused->residual, x.operand(0)), fused->low, fused->high);
        });
      }
      block.instructions.push_back(std::move(instruction));
    }
  }
  return sums;
}

}  // namespace onnx2rv::ir
