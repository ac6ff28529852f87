#include "ir/interpreter.h"

#include <algorithm>
#include <array>

#include "ir/bulk.h"
#include "ir/loop_tree.h"
#include "support/dense_loops.h"
#include "support/error.h"

namespace onnx2rv::ir {
namespace {

using Environment = std::unordered_map<Value, Tensor>;

Tensor contentsOf(const Value& value, const Environment& environment) {
  return value.isConstant() ? value.constant() : environment.at(value).reshaped(value.bounds());
}

/// Runs one nest. Each node has a slot for its current value.
class NestRunner {
 public:
  NestRunner(const Nest& nest, const Value& result, Bytes& elements, const Environment& environment, Status& status)
      : result_(result), elements_(elements), environment_(environment), status_(status) {
    for (const Expr& node : nodesOf(nest.roots())) slotOf_.emplace(node, slotOf_.size());
    slots_.resize(slotOf_.size());
    store_ = {slotOf_.at(nest.address), slotOf_.at(nest.value)};
    steps_ = resolve(loopTreeOf(nest, result));
  }

  void run() { run(steps_); }

 private:
  /// A statement with its look-ups done.
  struct Step {
    Statement::Kind kind;
    Expr expr{};
    size_t slot = 0;
    std::vector<size_t> operands{};
    const std::byte* source = nullptr;
    std::vector<Step> body{};
  };

  std::vector<Step> resolve(const std::vector<Statement>& statements) const {
    std::vector<Step> steps;
    for (const auto& [kind, expr, body, nest] : statements) {
      Step& step = steps.emplace_back(Step{.kind = kind, .expr = expr, .body = resolve(body)});
      if (!expr) continue;
      step.slot = slotOf_.at(expr);
      for (const Expr& operand : expr.operands()) step.operands.push_back(slotOf_.at(operand));
      if (expr.op() != Op::Load) continue;
      step.source =
          expr.source() == result_ ? elements_.data() : contentsOf(expr.source(), environment_).bytes().data();
    }
    return steps;
  }

  void run(const std::vector<Step>& steps) {
    for (const Step& step : steps) {
      switch (step.kind) {
        case Statement::Kind::Evaluate: slots_[step.slot] = evaluateNode(step); break;
        case Statement::Kind::Repeat: repeat(step.expr, step.slot, [&] { run(step.body); }); break;
        case Statement::Kind::Reduce: slots_[step.slot] = reduceNode(step); break;
        case Statement::Kind::Store:
          writeElement(elements_.data(), result_.type(), slots_[store_[0]].integer, slots_[store_[1]]);
          break;
      }
    }
  }

  template <class Body>
  void repeat(const Expr& variable, size_t slot, Body body) {
    const bool fixed = variable.operands().empty();
    const int64_t tripCount = fixed ? variable.tripCount() : slots_[slotOf_.at(variable.operand(0))].integer;
    for (int64_t iteration = 0; iteration < tripCount; ++iteration) {
      slots_[slot].integer = iteration;
      body();
    }
  }

  Number evaluateNode(const Step& step) {
    const Expr& expr = step.expr;
    if (step.source != nullptr) return readElement(step.source, expr.type(), slots_[step.operands[0]].integer);
    if (step.operands.empty()) return expr.number();
    std::array<Number, 3> operands;
    for (size_t index = 0; index < step.operands.size(); ++index) operands[index] = slots_[step.operands[index]];
    return evaluate(expr.op(), expr.type(), expr.operand(0).type(), {operands.data(), step.operands.size()}, status_);
  }

  Number reduceNode(const Step& step) {
    const ElementType type = isFloat(step.expr.type()) ? ElementType::Float64 : step.expr.type();
    Number total = identityOf(step.expr.op(), type);
    repeat(step.expr.operand(1), step.operands[1], [&] {
      run(step.body);
      total = evaluate(combinerOf(step.expr.op()), type, type, std::array{total, slots_[step.operands[0]]}, status_);
    });
    return convert(total, type, step.expr.type());
  }

  const Value& result_;
  Bytes& elements_;
  const Environment& environment_;
  Status& status_;
  std::unordered_map<Expr, size_t> slotOf_;
  std::vector<Number> slots_;
  std::array<size_t, 2> store_{};
  std::vector<Step> steps_;
};

Tensor run(const Compute& compute, const Value& result, const Environment& environment, Status& status) {
  Bytes elements(result.count() * bytesOf(result.type()));
  if (compute.initial) std::ranges::copy(contentsOf(compute.initial, environment).bytes(), elements.begin());
  for (const Nest& nest : compute.nests) NestRunner(nest, result, elements, environment, status).run();
  return {result.type(), result.bounds(), std::move(elements)};
}

/// The sizes of a contraction in this run.
struct ContractionSizes {
  ContractionSizes(const Contraction& operation, const Value& result, const Environment& environment)
      : bounds(result.dims()) {
    const auto size = [&](const Value& length, int64_t bound) {
      return length ? std::clamp<int64_t>(contentsOf(length, environment).integer(0), 0, bound) : bound;
    };
    images = size(operation.lengths.images, bounds[0]);
    rows = size(operation.lengths.rows, bounds[1]);
    outputs = size(operation.lengths.outputs, bounds[3]);
    groupChannels = size(operation.lengths.reductionSize, operation.input.dim(3) / operation.groups);
  }

  bool hasElement(int64_t index) const {
    const int64_t row = index / bounds[3] / bounds[2];
    return index % bounds[3] < outputs && row % bounds[1] < rows && row / bounds[1] < images;
  }

  Dims bounds;
  int64_t images, rows, outputs, groupChannels;
};

/// The sums of a contraction, in the result's order. Scalar is double, or uint64_t for integers, which wrap.
template <class Scalar>
std::vector<Scalar> sumsOf(const Contraction& operation, const ContractionSizes& sizes,
                           const std::vector<Scalar>& input, const std::vector<Scalar>& weights) {
  const Dims& resultDims = sizes.bounds;
  const Dims dims = operation.input.dims();
  const int64_t groupChannels = dims[3] / operation.groups;
  const int64_t groupOutputs = resultDims[3] / operation.groups;
  const int64_t termStride = operation.weightIndex(0, 0, 1);
  const int64_t outputStride = operation.weightIndex(0, 1, 0);
  const int64_t liveOutputs = std::min(groupOutputs, sizes.outputs);
  // Adds what one input pixel gives to one output pixel, along whichever axis the weights lie together.
  const auto addTap = [&](Scalar* sums, const Scalar* inputs, const Scalar* tapWeights) {
    if (groupChannels == 1 && groupOutputs == 1 && operation.groups > 1) {
      for (int64_t channel = 0; channel < operation.groups; ++channel)
        sums[channel] += inputs[channel] * tapWeights[channel * outputStride];
      return;
    }
    for (int64_t group = 0; group < operation.groups; ++group) {
      if (operation.outputsLast) {
        for (int64_t channel = 0; channel < sizes.groupChannels; ++channel)
          addMultiple(sums, inputs[channel], tapWeights + channel * termStride, liveOutputs);
      } else {
        for (int64_t output = 0; output < liveOutputs; ++output)
          sums[output] += dotProduct(inputs, tapWeights + output * outputStride, sizes.groupChannels);
      }
      sums += groupOutputs;
      inputs += groupChannels;
      if (group + 1 < operation.groups) tapWeights += groupOutputs * outputStride;
    }
  };

  std::vector<Scalar> sums(elementCount(resultDims));
  for (int64_t pixel = 0; pixel < std::ssize(sums) / resultDims[3]; ++pixel) {
    if (!sizes.hasElement(pixel * resultDims[3])) continue;
    const int64_t image = pixel / (resultDims[1] * resultDims[2]);
    const int64_t set = operation.weights.dim(0) > 1 ? image : 0;
    for (int64_t tap = 0; tap < operation.rows.size * operation.columns.size; ++tap) {
      const int64_t row = operation.rows.position(pixel / resultDims[2] % resultDims[1], tap / operation.columns.size);
      const int64_t column = operation.columns.position(pixel % resultDims[2], tap % operation.columns.size);
      if (row < 0 || row >= dims[1] || column < 0 || column >= dims[2]) continue;
      addTap(&sums[pixel * resultDims[3]], &input[((image * dims[1] + row) * dims[2] + column) * dims[3]],
             &weights[operation.weightIndex(set, 0, tap * groupChannels)]);
    }
  }
  return sums;
}

Tensor run(const Contraction& operation, const Value& result, const Environment& environment, Status& /*status*/) {
  const Tensor input = contentsOf(operation.input, environment);
  const Tensor weights = contentsOf(operation.weights, environment);
  const ElementType type = result.type();
  const ContractionSizes sizes(operation, result, environment);
  if (isInteger(type)) {
    const Quantization quantization = operation.quantization.value_or(Quantization());
    const auto centred = [](const Tensor& tensor, int64_t zero) {
      std::vector<uint64_t> bits;
      for (const int64_t integer : tensor.integers()) bits.push_back(static_cast<uint64_t>(integer) - zero);
      return bits;
    };
    const std::vector<uint64_t> sums =
        sumsOf(operation, sizes, centred(input, quantization.inputZero), centred(weights, quantization.weightZero));
    const auto residual =
        operation.residual ? std::optional(contentsOf(operation.residual, environment)) : std::nullopt;
    return generateTensor(type, result.dims(), [&](int64_t index) {
      if (quantization.multipliers.empty()) return wrappedTo(type, sums[index] >> (operation.upperWords ? 32 : 0));
      const size_t output = index % quantization.multipliers.size();
      const int64_t residualSteps = residual ? residual->integer(index) - quantization.residualZero : 0;
      const double steps = static_cast<double>(static_cast<int64_t>(sums[index])) * quantization.multipliers[output] +
                           quantization.offsets[output] +
                           static_cast<double>(residualSteps) * quantization.residualMultiplier;
      return wrappedTo(type,
                       std::llround(std::clamp(std::nearbyint(steps) + static_cast<double>(quantization.outputZero),
                                               operation.low, operation.high)));
    });
  }
  std::vector<double> sums = sumsOf(operation, sizes, input.reals(), weights.reals());
  for (const Value& addend : {operation.bias, operation.residual}) {
    if (!addend) continue;
    const std::vector<double> values = contentsOf(addend, environment).reals();
    for (size_t first = 0; first < sums.size(); first += values.size())
      addMultiple(&sums[first], 1.0, values.data(), std::ssize(values));
  }
  const bool isWhole = !operation.lengths.any();
  return generateTensor(type, result.dims(), [&](int64_t index) {
    return isWhole || sizes.hasElement(index) ? roundedTo(type, std::clamp(sums[index], operation.low, operation.high))
                                              : Number{};
  });
}

Tensor run(const Instruction& instruction, const Environment& environment, Pace pace, Status& status) {
  constexpr int64_t kLeastBulk = 1024;
  const auto* compute = std::get_if<Compute>(&instruction.operation);
  if (pace == Pace::InBulk && compute != nullptr && instruction.result.count() >= kLeastBulk && suitsBulk(*compute)) {
    const auto contents = [&](const Value& value) { return contentsOf(value, environment); };
    return evaluateInBulk(*compute, instruction.result, contents, status);
  }
  return std::visit([&](const auto& operation) { return run(operation, instruction.result, environment, status); },
                    instruction.operation);
}

}  // namespace

Interpretation interpret(const Function& function, const std::vector<Tensor>& inputs, const Observer& observer,
                         Pace pace) {
  Environment environment;
  const auto define = [&](const Value& value, const Tensor& contents) {
    if (observer) observer(value, contents);
    environment.insert_or_assign(value, contents);
  };
  Interpretation outcome;
  std::vector<Tensor> arguments = inputs;
  const auto gather = [&](const std::vector<Value>& values) {
    std::vector<Tensor> tensors;
    tensors.reserve(values.size());
    for (const Value& value : values) tensors.push_back(contentsOf(value, environment));
    return tensors;
  };
  for (BlockId current = 0;;) {
    const BasicBlock& block = function.blocks[current];
    for (size_t index = 0; index < block.parameters.size(); ++index) {
      ensure(arguments.at(index).type() == block.parameters[index].type(), "an argument has the wrong type");
      define(block.parameters[index], arguments[index]);
    }
    for (const Instruction& instruction : block.instructions) {
      define(instruction.result, run(instruction, environment, pace, outcome.status));
    }
    if (const auto* jump = std::get_if<Jump>(&block.terminator)) {
      arguments = gather(jump->arguments);
      current = jump->target;
    } else if (const auto* branch = std::get_if<Branch>(&block.terminator)) {
      current = contentsOf(branch->condition, environment).integer(0) != 0 ? branch->whenTrue : branch->whenFalse;
    } else if (const auto* exit = std::get_if<Return>(&block.terminator)) {
      return {gather(exit->values), outcome.status};
    } else {
      return {{}, Status::InvalidBranch};
    }
  }
}

std::optional<Tensor> evaluateConstant(const Instruction& instruction) {
  if (!std::ranges::all_of(operandsOf(instruction), &Value::isConstant)) return std::nullopt;
  Status status = Status::Done;
  Tensor result = run(instruction, {}, Pace::InBulk, status);
  return status == Status::Done ? std::optional(std::move(result)) : std::nullopt;
}

}  // namespace onnx2rv::ir
