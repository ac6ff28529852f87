// A tensor becomes int8 if a contraction reads it, or if it lies between two contractions and is made of int8 tensors.
// What follows the last contraction, such as the logits and their softmax, stays in the wider format.
#include "ir/quantization/calibration.h"

#include <cmath>
#include <unordered_set>
#include <utility>

#include "ir/arguments.h"
#include "ir/builder.h"
#include "ir/interpreter.h"
#include "ir/quantization/patterns.h"
#include "ir/quantization/ranges.h"
#include "ir/weights.h"
#include "support/algorithms.h"
#include "support/error.h"

namespace onnx2rv::ir {
namespace {

/// This many values of each tensor are observed, over all the samples.
constexpr int64_t kObservedValues = 100'000;

template <class Formula>
Compute mapped(Compute compute, Formula formula) {
  for (Nest& nest : compute.nests) nest.value = formula(nest.value);
  return compute;
}

/// Rounds the weights to int8 for each output, and the bias to whole units of that output's integer sum.
void roundConstants(Contraction& contraction, double inputScale) {
  const Tensor weights = contraction.weights.constant();
  std::vector<double> steps(contraction.outputs(), 1e-30);
  OutputCursor cursor(contraction);
  for (int64_t index = 0, count = weights.count(); index < count; ++index) {
    double& step = steps[cursor.next()];
    step = std::max(step, std::abs(weights.real(index)) / INT8_MAX);
  }
  const Value integers = mapWeights(contraction, ElementType::Int8, [&](double weight, int64_t output) {
    return Number{.integer = static_cast<int64_t>(std::nearbyint(weight / steps[output]))};
  });
  Encoding perOutput{DataType::Int8, steps, Dims(steps.size()), weights.dims(), weights.dims()};
  perOutput.block[contraction.outputsLast ? 2 : 1] = 1;
  contraction.weights = Value(integers.stored(), perOutput.simplified());

  if (!contraction.bias) return;
  const Tensor bias = contraction.bias.constant();
  contraction.bias = Value(generateTensor(bias.type(), bias.dims(), [&](int64_t output) {
    const double unit = inputScale * steps[output];
    return Number{.real = std::nearbyint(bias.real(output) / unit) * unit};
  }));
}

/// The tensor from which a view or a max pool only picks elements, so that the two should share a encoding.
Value pickedFrom(const Instruction& instruction) {
  const auto* compute = std::get_if<Compute>(&instruction.operation);
  if (compute == nullptr || compute->nests.size() != 1 || compute->initial) return {};
  Expr value = compute->nests[0].value;
  while (value.op() == Op::Maximum) value = Expr(value.operand(0));
  return value.op() == Op::Load ? value.source() : Value();
}

class Calibrator {
 public:
  Calibrator(Function function, const Calibration& calibration)
      : function_(std::move(function)), calibration_(calibration) {}

  Function run() && {
    for (BasicBlock& block : function_.blocks) separateResiduals(block);
    select();
    measure();
    for (size_t input = 0; input < function_.inputs.size(); ++input) quantizeInput(input);
    for (size_t output = 0; output < function_.outputs.size(); ++output) {
      if (contains(calibration_.probes, function_.outputs[output].name)) probes_.insert(function_.returned()[output]);
    }
    for (BasicBlock& block : function_.blocks) insertQuantization(block);
    return std::move(function_);
  }

 private:
  bool isLayer(const Instruction& instruction) const {
    const auto* contraction = std::get_if<Contraction>(&instruction.operation);
    return contraction != nullptr && isFloat(instruction.result.type()) && contraction->weights.isConstant() &&
           !contraction->input.isConstant() && !calibration_.keeps(instruction);
  }

  /// The two terms of a residual sum have encodings of their own.
  void separateResiduals(BasicBlock& block) const {
    for (Instruction& instruction : std::exchange(block.instructions, {})) {
      if (const auto* fused = std::get_if<Contraction>(&instruction.operation);
          isLayer(instruction) && fused->residual) {
        Contraction alone = *fused;
        alone.residual = {};
        alone.low = -INFINITY;
        alone.high = INFINITY;
        const Value product(instruction.result.type(), instruction.result.shape());
        block.instructions.push_back({product, alone, instruction.origins});
        instruction.operation = mapped(copyWhereStored(block.instructions.back(), product), [&](const Expr& x) {
          return clamp(x + load(fused->residual, x.operand(0)), fused->low, fused->high);
        });
      }
      block.instructions.push_back(std::move(instruction));
    }
  }

  void select() {
    std::vector<const Instruction*> all;
    for (const BasicBlock& block : function_.blocks) {
      for (const Instruction& instruction : block.instructions) all.push_back(&instruction);
    }
    std::unordered_set<Value> feedsLayer;
    for (auto each = all.rbegin(); each != all.rend(); ++each) {
      const Instruction& instruction = **each;
      const bool passesOn =
          std::holds_alternative<Compute>(instruction.operation) && feedsLayer.contains(instruction.result);
      if (isLayer(instruction)) observers_[std::get<Contraction>(instruction.operation).input];
      for (const Value& operand : operandsOf(instruction)) {
        if (isLayer(instruction) || passesOn) feedsLayer.insert(operand);
        // An input that is only rearranged on its way to a layer can arrive as int8.
        const bool needsFloats =
            !isLayer(instruction) && !(pickedFrom(instruction) == operand && observers_.contains(instruction.result));
        if (needsFloats) readAsFloats_.insert(operand);
      }
    }
    const std::vector<Value>& inputs = function_.blocks[0].parameters;
    for (const BasicBlock& block : function_.blocks)
      std::ranges::copy(operandsOf(block.terminator), std::inserter(readAsFloats_, readAsFloats_.end()));
    for (const StateLink& state : function_.states) readAsFloats_.insert(inputs[state.input]);
    for (const Value& input : inputs) {
      if (isFloat(input.type()) && feedsLayer.contains(input) && !readAsFloats_.contains(input)) observers_[input];
    }
    for (const Instruction* instruction : all) {
      const auto isReady = [&](const Value& operand) { return operand.isConstant() || observers_.contains(operand); };
      const bool ofIntegers = isLayer(*instruction) || (std::holds_alternative<Compute>(instruction->operation) &&
                                                        std::ranges::all_of(operandsOf(*instruction), isReady));
      if (ofIntegers && isFloat(instruction->result.type()) && feedsLayer.contains(instruction->result))
        observers_[instruction->result];
      origins_[instruction->result] = instruction->origins;
    }
  }

  void measure() {
    const int64_t most = std::max<int64_t>(kObservedValues / std::ssize(calibration_.samples), 16);
    std::vector<Tensor> last;
    for (std::vector<Tensor> sample : calibration_.samples) {
      if (!last.empty()) carryState(function_, last, sample);
      const Interpretation outcome = interpret(function_, sample, [&](const Value& value, const Tensor& contents) {
        try {
          if (const auto observer = observers_.find(value); observer != observers_.end())
            observer->second.observe(contents, most);
        } catch (const UserError& error) {
          fail("the result of {}: {}", describe(origins_[value]), error.what());
        }
      });
      require(outcome.status >= Status::Done, "the model fails on a calibration sample; check the data");
      last = outcome.values;
      calibration_.afterSample();
    }
  }

  const Encoding& encodingOf(const Value& value) {
    if (!encodings_.contains(value)) encodings_.emplace(value, observers_.at(value).encoding());
    return encodings_.at(value);
  }

  static Compute dequantized(const Value& integers, const Encoding& encoding, ElementType type) {
    return mapped(copyOf(integers), [&](const Expr& x) {
      return cast(cast(x, ElementType::Int32) - encoding.zeroPoint(), type) * encoding.scale();
    });
  }

  void quantizeInput(size_t index) {
    BasicBlock& entry = function_.blocks[0];
    const Value real = entry.parameters[index];
    if (!observers_.contains(real) || readAsFloats_.contains(real)) return;
    Port& port = function_.inputs[index];
    port.type = ElementType::Int8;
    port.encoding = encodingOf(real);
    entry.parameters[index] = Value(port.type, real.shape(), port.encoding);
    entry.instructions.insert(
        entry.instructions.begin(),
        {real, dequantized(entry.parameters[index], port.encoding, real.type()), {{"Input", port.name}}});
    observers_.erase(real);
  }

  void insertQuantization(BasicBlock& block) {
    const auto quantize = [&](const Value& real, const Compute& copy, const std::vector<Origin>& origins) {
      const Encoding encoding = encodingOf(real);
      const Value integers(ElementType::Int8, shapeOf(real.bounds()), encoding);
      const Value rounded(real.type(), integers.shape());
      block.instructions.push_back({integers,
                                    mapped(copy,
                                           [&](const Expr& x) {
                                             return nearestInteger(x / encoding.scale(), encoding.zeroPoint(),
                                                                   {INT8_MIN, INT8_MAX}, ElementType::Int8);
                                           }),
                                    origins});
      block.instructions.push_back({rounded, dequantized(integers, encoding, real.type()), origins});
      rounded_.add(real, rounded);
    };
    std::vector<Instruction> instructions = std::exchange(block.instructions, {});
    for (const Value& parameter : block.parameters) {
      // Passes keep the lengths in a shape up to date only for inputs.
      const Shape shape = &block == function_.blocks.data() ? parameter.shape() : shapeOf(parameter.bounds());
      if (observers_.contains(parameter))
        quantize(parameter, copyWithin(shape, parameter), {{"Quantize", "carried value"}});
    }
    for (Instruction& instruction : instructions) {
      if (const Value source = pickedFrom(instruction); encodings_.contains(source))
        encodings_.emplace(instruction.result, Encoding(encodings_.at(source)));
      if (isLayer(instruction)) {
        auto& contraction = std::get<Contraction>(instruction.operation);
        roundConstants(contraction, encodingOf(contraction.input).scale());
      }
      const bool takesIntegers =
          isLayer(instruction) || ((observers_.contains(instruction.result) || probes_.contains(instruction.result)) &&
                                   std::holds_alternative<Compute>(instruction.operation));
      block.instructions.push_back(takesIntegers ? rounded_(instruction) : instruction);
      if (observers_.contains(instruction.result))
        quantize(instruction.result, copyWhereStored(instruction, instruction.result), instruction.origins);
    }
    if (auto* exit = std::get_if<Return>(&block.terminator)) {
      for (Value& value : exit->values) value = probes_.contains(value) ? rounded_(value) : value;
    }
  }

  Function function_;
  const Calibration& calibration_;
  /// Only the tensors that become int8 are observed.
  std::unordered_map<Value, RangeObserver> observers_;
  std::unordered_map<Value, Encoding> encodings_;
  std::unordered_set<Value> readAsFloats_;
  std::unordered_set<Value> probes_;
  std::unordered_map<Value, std::vector<Origin>> origins_;
  Substitution rounded_;
};

}  // namespace

Function calibrate(Function function, const Calibration& calibration) {
  return Calibrator(std::move(function), calibration).run();
}

}  // namespace onnx2rv::ir
