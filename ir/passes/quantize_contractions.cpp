// Constant weights bring their integers and scales in their encoding. A computed factor is a nest that dequantises.
#include <cmath>
#include <utility>

#include "ir/builder.h"
#include "ir/linear.h"
#include "ir/passes/passes.h"
#include "ir/quantization/patterns.h"
#include "ir/weights.h"
#include "support/algorithms.h"

namespace onnx2rv::ir {
namespace {

using enum ElementType;

/// No sum may reach this, with its bias.
constexpr double kWordLimit = 0x1p31;
/// A residual's multiplier has only as many fraction bits as the scaled sum leaves in a word.
constexpr double kMostStepsWithResidual = 0x1p17;

/// One side of the product: real = (integers - zero) * scale.
struct Factor {
  Value integers;
  int64_t zero = 0;
  /// One, or for weights one for each output. 0 for an output whose weights are all zero.
  std::vector<double> scales{};
  /// The largest sum of |integers - zero| over an output's terms; for an input, over one term.
  double reach = 0;
};

/// Returns the weights with an integer storage, if they have one. Copies of one number are that number times ones.
Value integerEncoded(const Value& weights) {
  if (isInteger(weights.encoding().heldType())) return weights;
  if (!weights.uniformValue()) return {};
  const Tensor ones = generateTensor(Int8, weights.dims(), [](int64_t) { return Number{.integer = 1}; });
  return {ones, Encoding::perTensor(DataType::Int8, weights.uniformValue()->real)};
}

/// Reads one weight after another as a whole number of steps of a scale that is not negative.
class StepReader {
 public:
  struct Weight {
    int64_t steps;
    double scale;
  };

  explicit StepReader(const Value& weights)
      : stored_(weights.stored()), encoding_(weights.encoding()), blocks_(encoding_) {}

  Weight next() {
    const int64_t stored = stored_.integer(index_++);
    if (!encoding_.isScaled()) return {stored, 1};
    const size_t block = blocks_.next();
    const int64_t steps = stored - encoding_.zeroPoints[block];
    const double scale = encoding_.scales[block];
    if (scale == 0) return {0, 0};
    return {scale < 0 ? -steps : steps, std::abs(scale)};
  }

 private:
  Tensor stored_;
  const Encoding& encoding_;
  BlockCursor blocks_;
  int64_t index_ = 0;
};

/// The kernels scale each output's whole sum, so all the weights of an output must share one scale.
std::optional<Factor> constantFactor(const Contraction& contraction) {
  const Value weights = integerEncoded(contraction.weights);
  if (!weights) return std::nullopt;

  Factor factor{.integers = {}, .scales = std::vector<double>(contraction.outputs())};
  std::vector<double> reaches(contraction.outputs());
  Interval range;
  StepReader reader(weights);
  OutputCursor outputs(contraction);
  for (int64_t index = 0; index < weights.count(); ++index) {
    const auto [steps, scale] = reader.next();
    const int64_t output = outputs.next();
    if (!std::isfinite(scale)) return std::nullopt;
    if (steps == 0) continue;
    if (factor.scales[output] != 0 && factor.scales[output] != scale) return std::nullopt;
    factor.scales[output] = scale;
    range = {std::min<Wide>(range.low, steps), std::max<Wide>(range.high, steps)};
    reaches[output] += std::abs(static_cast<double>(steps));
  }
  if (range.magnitude() > kMostWeightSteps) return std::nullopt;
  factor.reach = std::ranges::max(reaches);
  if (isInteger(weights.type())) std::ranges::fill(factor.scales, 1);

  // Asymmetric weights fit a byte once they are moved over; only a zero point for each output needs two.
  const bool fitsByte = range.high - range.low <= kMostWeightSteps;
  if (fitsByte) factor.zero = static_cast<int64_t>(std::clamp<Wide>(0, INT8_MIN - range.low, INT8_MAX - range.high));
  StepReader again(weights);
  const Tensor integers = generateTensor(fitsByte ? Int8 : Int16, weights.dims(),
                                         [&](int64_t) { return Number{.integer = again.next().steps + factor.zero}; });
  const bool staysInt4 = factsOf(weights.encoding().storage).bits <= 4 && range.within(rangeOf(DataType::Int4));
  factor.integers = staysInt4 ? Value(integers, {DataType::Int4}) : Value(integers);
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
        if (quantizer) stepRanges_.emplace(instruction.result, Interval{quantizer->low, quantizer->high});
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
  /// Integers of 16 bits may have been clamped to fewer, so that a long sum of them fits a word.
  Interval stepRangeOf(const Expr& integer) const {
    const Expr& loaded = integer.op() == Op::Cast ? integer.operand(0) : integer;
    if (loaded.op() != Op::Load || loaded.type() != Int16 || !stepRanges_.contains(loaded.source()))
      return integer.range();
    const Interval& range = stepRanges_.at(loaded.source());
    return range.fits(Int8) || range.fits(UInt8) ? integer.range() : range;
  }

  /// Copies out the integers that a nest dequantises. Where that is a plain copy, a later pass drops it.
  std::optional<Factor> computedFactor(const Value& value, int64_t mostSteps, const std::vector<Origin>& origins) {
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
    const Interval range = stepRangeOf(nest.value);
    const ElementType type = range.fits(Int8) ? Int8 : range.fits(UInt8) ? UInt8 : range.fits(Int16) ? Int16 : UInt16;
    const Interval centred{range.low - factor.zero, range.high - factor.zero};
    if (centred.magnitude() > mostSteps || !Interval{factor.zero, factor.zero}.fits(type) || !range.fits(type))
      return std::nullopt;
    nest.value = cast(nest.value, type);
    factor.integers = Value(type, value.shape(), Encoding::perTensor(dataTypeOf(type), factor.scales[0], factor.zero));
    factor.reach = static_cast<double>(centred.magnitude());
    output_.push_back({factor.integers, Compute{{}, {nest}}, origins});
    return factor;
  }

  bool convert(const Instruction& instruction) {
    const auto& original = std::get<Contraction>(instruction.operation);
    if (original.quantization || (isInteger(instruction.result.type()) && instruction.result.type() != Int32))
      return false;
    const bool constant = original.weights.isConstant();
    const int64_t mostInputSteps = constant && isFloat(original.input.type()) ? UINT16_MAX : UINT8_MAX;
    const std::optional<Factor> input = computedFactor(original.input, mostInputSteps, instruction.origins);
    if (!input) return false;
    const std::optional<Factor> weights =
        constant ? constantFactor(original) : computedFactor(original.weights, kMostWeightSteps, instruction.origins);
    if (!weights) return false;
    const double reach = input->reach * weights->reach * static_cast<double>(constant ? 1 : original.reductionSize());
    const bool goesByBytes = reach >= kWordLimit;
    if (goesByBytes && (input->reach <= UINT8_MAX || (UINT8_MAX + 1) * weights->reach >= kWordLimit)) return false;

    Contraction integer{input->integers, weights->integers, original.outputsLast,
                        original.rows,   original.columns,  original.groups};
    integer.quantization = {input->zero, weights->zero};
    integer.quantization->mostInputSteps = std::max<int64_t>(std::llround(input->reach), UINT8_MAX);
    integer.lengths = original.lengths;
    std::vector<double> units(original.outputs());
    for (size_t output = 0; output < units.size(); ++output)
      units[output] = input->scales[0] * weights->scales[output % weights->scales.size()];
    if (isInteger(instruction.result.type())) {
      if (std::ranges::any_of(units, [](double unit) { return unit != 1; })) return false;
      output_.push_back({instruction.result, std::move(integer), instruction.origins});
    } else if (goesByBytes) {
      dequantize(instruction, byBytes(integer, instruction.origins), units);
    } else if (!requantize(instruction, integer, units, reach)) {
      dequantize(instruction, {integer}, units);
    }
    return true;
  }

  /// Returns one contraction for the inputs' upper bytes and one for their lower, where whole sums might not fit a
  /// word.
  std::vector<Contraction> byBytes(const Contraction& whole, const std::vector<Origin>& origins) {
    const Instruction definition = *std::ranges::find(output_, whole.input, &Instruction::result);
    std::vector<Contraction> parts;
    for (const bool isUpper : {true, false}) {
      Compute compute = copyWhereStored(definition, whole.input);
      Expr& value = compute.nests[0].value;
      const Expr centred = cast(value, Int32) - whole.quantization->inputZero;
      value = isUpper ? cast(centred >> 8, Int16) : cast(centred & UINT8_MAX, UInt8);
      Contraction& part = parts.emplace_back(whole);
      part.input = Value(value.type(), whole.input.shape());
      part.quantization = {.weightZero = whole.quantization->weightZero, .mostInputSteps = UINT8_MAX + 1};
      output_.push_back({part.input, std::move(compute), origins});
    }
    return parts;
  }

  /// Lets the contraction give the integers that its one user makes. That user is left as a copy.
  bool requantize(const Instruction& instruction, Contraction integer, const std::vector<double>& units, double reach) {
    const auto& original = std::get<Contraction>(instruction.operation);
    const auto user = quantizedBy_.find(instruction.result);
    if (user == quantizedBy_.end() || users_.at(instruction.result) != 1) return false;
    Nest nest = nests_.at(user->second.result);
    Quantizer quantizer = *Quantizer::of(nest.value);
    quantizer.narrowTo(original.low, original.high);
    Quantization& quantization = *integer.quantization;
    quantization.outputZero = quantizer.zero;
    if (original.residual && !addResidual(integer, instruction, user->second.result.type(), quantizer)) return false;
    double mostSteps = quantizer.high - quantizer.low > UINT8_MAX ? 0x1p26 : 0x1p24;
    if (original.residual) mostSteps = kMostStepsWithResidual;
    for (size_t output = 0; output < units.size(); ++output) {
      const double multiplier = units[output] * quantizer.multiplier;
      const double offset =
          original.bias ? original.bias.constant().real(static_cast<int64_t>(output)) * quantizer.multiplier : 0;
      // The scaled sum must leave a word some bits for its fraction, and the sum itself room for the bias.
      const bool holdsBias = reach < kWordLimit / 2 || std::abs(offset) <= multiplier * (kWordLimit - 1 - reach);
      if (multiplier * reach >= mostSteps || !holdsBias) return false;
      quantization.multipliers.push_back(multiplier);
      quantization.offsets.push_back(offset);
    }
    integer.low = static_cast<double>(quantizer.low);
    integer.high = static_cast<double>(quantizer.high);
    const Value result = user->second.result.like(instruction.result.shape());
    output_.push_back({result, std::move(integer), instruction.origins});
    for (const Origin& origin : user->second.origins) appendOnce(output_.back().origins, origin);
    nest.value = load(result, quantizer.real.operand(0));
    absorbed_.emplace(user->second.result, Compute{{}, {nest}});
    return true;
  }

  /// Returns false unless the residual is dequantised from bytes of the result's type.
  bool addResidual(Contraction& integer, const Instruction& instruction, ElementType type, const Quantizer& quantizer) {
    const Value& real = std::get<Contraction>(instruction.operation).residual;
    const std::optional<Factor> residual = computedFactor(real, UINT8_MAX, instruction.origins);
    if (!residual || residual->integers.type() != type || bytesOf(type) > 1) return false;
    integer.residual = residual->integers;
    integer.quantization->residualZero = residual->zero;
    integer.quantization->residualMultiplier = residual->scales[0] * quantizer.multiplier;
    return std::abs(integer.quantization->residualMultiplier) * UINT8_MAX < kMostStepsWithResidual;
  }

  /// The sums stay int32, and a nest makes floats of them. Each part counts 256 times as much as the next.
  void dequantize(const Instruction& instruction, const std::vector<Contraction>& parts,
                  const std::vector<double>& units) {
    const auto& original = std::get<Contraction>(instruction.operation);
    const Value& result = instruction.result;
    const Shape shape = original.lengths.any() ? resultShapeOf(original, result)
                                               : Shape{result.count() / original.outputs(), original.outputs()};
    Indices axes = variablesFor(shape);
    const Expr channel = axes.back();
    const Expr address = flatten(axes, boundsOf(shape));
    Expr value;
    for (const Contraction& part : parts) {
      const Value sums(Int32, result.shape());
      output_.push_back({sums, part, instruction.origins});
      const Expr sum = cast(load(sums, address), result.type());
      value = value ? value * 256 + sum : sum;
    }
    value = value * load(Value(Tensor::ofReals(result.type(), {original.outputs()}, units)), channel);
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
  /// These are the bounds to which the results of quantising nests are clamped.
  std::unordered_map<Value, Interval> stepRanges_;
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
