// The weights arrive as floats: dequantised, perhaps transposed, perhaps with a BatchNormalization folded in. Their
// integers are found again from the values alone, since any grid that holds them exactly is as good as the original.
#include <cmath>
#include <utility>

#include "ir/linear.h"
#include "ir/quantization/patterns.h"
#include "ir/quantization/quantization.h"
#include "ir/weights.h"

namespace onnx2rv::ir {
namespace {

using enum ElementType;

/// The widest span of an 8-bit integer less its zero point.
constexpr int kMostSteps = 255;

/// One side of the product: real = (integers - zero) * scale.
struct Factor {
  Value integers;
  int64_t zero = 0;
  /// One, or for weights one for each output. 0 for an output whose weights are all zero.
  std::vector<double> scales{};
  /// The largest sum of |integers - zero| over an output's terms; for an input, over one term.
  double reach = 0;
};

/// The coarsest step of which every value is a whole multiple. Each value may be off by a few roundings to float32 of
/// its own size, and by no more, so a small weight is never taken for zero.
std::optional<double> stepOf(const std::vector<double>& values) {
  constexpr double kRoundings = 8 * 0x1p-24;
  double largest = 0;
  for (const double value : values) {
    if (!std::isfinite(value)) return std::nullopt;
    largest = std::max(largest, std::abs(value));
  }
  if (largest == 0) return 0;
  for (int steps = 1; steps <= kMostSteps; ++steps) {
    const double step = largest / steps;
    const auto onGrid = [&](double value) {
      return std::abs(value - std::nearbyint(value / step) * step) <= kRoundings * std::abs(value);
    };
    if (std::ranges::all_of(values, onGrid)) return step;
  }
  return std::nullopt;
}

/// In all the sets.
std::vector<double> weightsOfOutput(const Contraction& contraction, int64_t output) {
  const Tensor weights = contraction.weights.constant();
  const int64_t terms = contraction.terms();
  const int64_t termStride = contraction.weightIndex(0, 0, 1);
  std::vector<double> values;
  values.reserve(weights.dims()[0] * terms);
  for (int64_t set = 0; set < weights.dims()[0]; ++set) {
    const int64_t first = contraction.weightIndex(set, output, 0);
    for (int64_t term = 0; term < terms; ++term) values.push_back(weights.real(first + term * termStride));
  }
  return values;
}

std::optional<Factor> constantFactor(const Contraction& contraction) {
  Factor factor;
  Interval range;
  for (int64_t output = 0; output < contraction.outputs(); ++output) {
    const std::vector<double> values = weightsOfOutput(contraction, output);
    const std::optional<double> step = isInteger(contraction.weights.type()) ? 1 : stepOf(values);
    if (!step) return std::nullopt;
    factor.scales.push_back(*step);
    double reach = 0;
    for (const double value : values) {
      const int64_t steps = *step > 0 ? std::llround(value / *step) : 0;
      range = {std::min<Wide>(range.low, steps), std::max<Wide>(range.high, steps)};
      reach += std::abs(static_cast<double>(steps));
    }
    factor.reach = std::max(factor.reach, reach);
  }
  if (range.magnitude() > kMostSteps) return std::nullopt;
  // Asymmetric weights fit a byte once they are moved over; only a zero point for each output needs two.
  const bool fitsByte = range.high - range.low <= kMostSteps;
  if (fitsByte) factor.zero = static_cast<int64_t>(std::clamp<Wide>(0, INT8_MIN - range.low, INT8_MAX - range.high));
  factor.integers = mapWeights(contraction, fitsByte ? Int8 : Int16, [&](double weight, int64_t output) {
    const double step = factor.scales[output];
    return Number{.integer = (step > 0 ? std::llround(weight / step) : 0) + factor.zero};
  });
  return factor;
}

class ContractionQuantizer {
 public:
  explicit ContractionQuantizer(const Function& function) : users_(countUsers(function)) {
    for (const BasicBlock& block : function.blocks) {
      for (const Instruction& instruction : block.instructions) {
        const auto* compute = std::get_if<Compute>(&instruction.operation);
        if (compute == nullptr || compute->nests.size() != 1 ||
            !denseAxes(compute->nests[0], instruction.result.count()))
          continue;
        nests_.emplace(instruction.result, compute->nests[0]);
        const std::optional<Quantizer> quantizer = Quantizer::of(compute->nests[0].value);
        if (quantizer && quantizer->real.op() == Op::Load) quantizedBy_.emplace(quantizer->real.source(), instruction);
      }
    }
  }

  void run(BasicBlock& block) {
    for (Instruction& instruction : std::exchange(block.instructions, {})) {
      output_.clear();
      if (const auto absorbed = absorbed_.find(instruction.result); absorbed != absorbed_.end())
        instruction.operation = absorbed->second;
      if (!std::holds_alternative<Contraction>(instruction.operation) || !convert(instruction))
        output_ = {std::move(instruction)};
      std::ranges::move(output_, std::back_inserter(block.instructions));
    }
  }

 private:
  /// Copies out the integers that a nest dequantises. Where that is a plain copy, a later pass drops it.
  std::optional<Factor> computedFactor(const Value& value, const std::vector<Origin>& origins) {
    const auto found = nests_.find(value);
    if (found == nests_.end()) return std::nullopt;
    Nest nest = found->second;
    const std::optional<IntegerSum> sum = IntegerSum::of(cast(nest.value, Float64));
    if (!sum) return std::nullopt;
    Factor factor;
    if (const std::optional<int64_t> zero = sum->zero()) {
      nest.value = sum->terms[0].integer;
      factor = {{}, *zero, {sum->terms[0].coefficient}};
    } else if (isInteger(value.type())) {
      // The zero point comes from the run, and is taken off before the contraction.
      factor.scales = {1};
    } else {
      return std::nullopt;
    }
    const Interval range = nest.value.range();
    const ElementType type = range.fits(Int8) ? Int8 : range.fits(UInt8) ? UInt8 : Int16;
    const Interval centred{range.low - factor.zero, range.high - factor.zero};
    if (centred.magnitude() > kMostSteps || !Interval{factor.zero, factor.zero}.fits(type) || !range.fits(type))
      return std::nullopt;
    nest.value = cast(nest.value, type);
    factor.integers = Value(type, value.shape());
    factor.reach = static_cast<double>(centred.magnitude());
    output_.push_back({factor.integers, Compute{{}, {nest}}, origins});
    return factor;
  }

  bool convert(const Instruction& instruction) {
    const auto& original = std::get<Contraction>(instruction.operation);
    if (original.quantization || (isInteger(instruction.result.type()) && instruction.result.type() != Int32))
      return false;
    const std::optional<Factor> input = computedFactor(original.input, instruction.origins);
    if (!input) return false;
    const bool constant = original.weights.isConstant();
    const std::optional<Factor> weights =
        constant ? constantFactor(original) : computedFactor(original.weights, instruction.origins);
    if (!weights) return false;
    const double reach = input->reach * weights->reach * static_cast<double>(constant ? 1 : original.terms());
    if (reach >= 0x1p29) return false;

    Contraction integer{input->integers, weights->integers, original.outputsLast,
                        original.rows,   original.columns,  original.groups};
    integer.quantization = {input->zero, weights->zero};
    integer.lengths = original.lengths;
    std::vector<double> units(original.outputs());
    for (size_t output = 0; output < units.size(); ++output)
      units[output] = input->scales[0] * weights->scales[output % weights->scales.size()];
    if (isInteger(instruction.result.type())) {
      if (std::ranges::any_of(units, [](double unit) { return unit != 1; })) return false;
      output_.push_back({instruction.result, std::move(integer), instruction.origins});
    } else if (!requantize(instruction, integer, units, reach)) {
      dequantize(instruction, integer, units);
    }
    return true;
  }

  /// Lets the contraction give the integers that its one user makes. That user is left as a copy.
  bool requantize(const Instruction& instruction, Contraction integer, const std::vector<double>& units, double reach) {
    const auto& original = std::get<Contraction>(instruction.operation);
    const auto user = quantizedBy_.find(instruction.result);
    if (user == quantizedBy_.end() || users_.at(instruction.result) != 1 || original.residual) return false;
    Nest nest = nests_.at(user->second.result);
    Quantizer quantizer = *Quantizer::of(nest.value);
    quantizer.narrowTo(original.low, original.high);
    Quantization& quantization = *integer.quantization;
    quantization.outputZero = quantizer.zero;
    for (size_t output = 0; output < units.size(); ++output) {
      const double multiplier = units[output] * quantizer.multiplier;
      // The scaled sum must leave a word some bits for its fraction.
      if (multiplier * reach >= 0x1p24) return false;
      quantization.multipliers.push_back(multiplier);
      quantization.offsets.push_back(
          original.bias ? original.bias.constant().real(static_cast<int64_t>(output)) * quantizer.multiplier : 0);
    }
    integer.low = static_cast<double>(quantizer.low);
    integer.high = static_cast<double>(quantizer.high);
    const Value result(nest.value.type(), instruction.result.shape());
    output_.push_back({result, std::move(integer), instruction.origins});
    for (const Origin& origin : user->second.origins) appendOnce(output_.back().origins, origin);
    nest.value = load(result, quantizer.real.operand(0));
    absorbed_.emplace(user->second.result, Compute{{}, {nest}});
    return true;
  }

  /// The sums stay int32, and a nest makes floats of them.
  void dequantize(const Instruction& instruction, const Contraction& integer, const std::vector<double>& units) {
    const auto& original = std::get<Contraction>(instruction.operation);
    const Value& result = instruction.result;
    const Value sums(Int32, result.shape());
    output_.push_back({sums, integer, instruction.origins});
    const Shape shape = original.lengths.any() ? resultShapeOf(original, result)
                                               : Shape{result.count() / original.outputs(), original.outputs()};
    Indices axes = variablesFor(shape);
    const Expr channel = axes.back();
    const Expr address = flatten(axes, boundsOf(shape));
    Expr value = cast(load(sums, address), result.type()) *
                 load(Value(Tensor::ofReals(result.type(), {original.outputs()}, units)), channel);
    if (original.bias) value = value + load(original.bias, channel);
    if (original.residual) value = value + load(original.residual, address);
    std::erase_if(axes, [](const Expr& axis) { return axis.isLiteral(); });
    output_.push_back(
        {result, Compute{{}, {{axes, address, clamp(value, original.low, original.high)}}}, instruction.origins});
  }

  std::unordered_map<Value, int> users_;
  /// The nest of each value that one nest stores whole.
  std::unordered_map<Value, Nest> nests_;
  std::unordered_map<Value, Instruction> quantizedBy_;
  /// What quantising nests have become, by their results.
  std::unordered_map<Value, Compute> absorbed_;
  /// What the instruction in hand becomes.
  std::vector<Instruction> output_;
};

}  // namespace

Function quantizeContractions(Function function) {
  ContractionQuantizer quantizer(function);
  for (BasicBlock& block : function.blocks) quantizer.run(block);
  return function;
}

}  // namespace onnx2rv::ir
