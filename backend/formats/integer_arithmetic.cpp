// Products of bytes, or of 16 bits and a byte, are summed exactly in 32 bits. The input's zero point is folded into
// each channel's start, and the padding holds it. requantization.h says how a sum becomes an output.
#include "backend/formats/integer_arithmetic.h"

#include <algorithm>
#include <bit>
#include <cmath>

#include "backend/formats/multiply.h"
#include "backend/formats/quarter_squares.h"
#include "backend/formats/requantization.h"
#include "ir/weights.h"
#include "support/error.h"

namespace onnx2rv::backend {
namespace {

using enum Opcode;

/// A channel's parameters, one word each.
enum ChannelField : uint8_t { kStart, kMultiplier, kAddend, kShift, kRaise, kFields };

ir::Interval centredRangeOf(const ir::Value& integers, int64_t zeroPoint) {
  const ir::Interval range = ir::Interval::of(integers.type());
  return {range.low - zeroPoint, range.high - zeroPoint};
}

class IntegerArithmetic final : public Arithmetic {
 public:
  IntegerArithmetic(Module& module, const ir::Contraction& contraction, const ir::Value& result, Width width)
      : module_(module),
        width_(width),
        contraction_(contraction),
        quantization_(*contraction.quantization),
        resultType_(result.type()) {
    if (contraction.weights.isConstant()) weights_ = contraction.weights.constant();
    // The depthwise generator leaves out the taps in the padding, which a folded zero point would count.
    const bool skipsTaps = contraction.isDepthwise() && readsPadding(contraction, result);
    subtracted_ = skipsTaps || !weights_ || contraction.weights.dim(0) > 1 ? quantization_.inputZero : 0;
    factorBytes_ = centredRangeOf(contraction.input, subtracted_).fits(ir::ElementType::Int16) ? 2 : 4;
    const std::optional<ir::Packing> packing = packingOf(contraction.weights);
    if (packing && packing->bits() == 4 && quantization_.weightZero == packing->offset && !contraction.isDepthwise()) {
      codec_ = std::make_shared<PackedIntegerWeights>(*packing, factorBytes_);
    } else {
      codec_ = std::make_shared<IntegerWeights>(contraction.weights.type(), quantization_.weightZero, factorBytes_);
    }
    if (requantizes())
      scaling_ = planRequantization(quantization_, largestSums(), static_cast<bool>(contraction.residual));
  }

  Traits traits() const override {
    const bool vectors = width_ == Width::Vector;
    const int vectorTemporaries = scaling_.breaksTies || contraction_.residual ? 1 : 0;
    const int scalarTemporaries = module_.isa().canMultiply() ? 2 : squares_ ? 3 : 7;
    const Work requantizing = (vectors || module_.isa().canMultiply() ? Work::of(InstructionClass::MultiplyHigh)
                                                                      : workOfMultiplyHigh(module_.isa(), width_)) +
                              Work::of(InstructionClass::Alu, 6);
    const int inputBytes = bytesOf(contraction_.input.type());
    return {.bank = Bank::Integer,
            .inputBytes = inputBytes,
            .panelBytes = bytesOf(panelType()),
            .outputBytes = bytesOf(resultType_),
            .headerBytes = 0,
            .channelBytes = vectors ? 4 : 4 * fields(),
            .temporaries = vectors ? vectorTemporaries : scalarTemporaries,
            .product = workOfProduct(),
            .input = Work::of(InstructionClass::Alu, subtracted_ != 0 ? 1 : 0),
            .output = (requantizes() ? requantizing : Work()) + Work::of(InstructionClass::Store),
            .width = width_,
            .sumBytes = 4,
            .factorBytes = factorBytes_,
            .factor = squares_ ? QuarterSquares::workOfPlace() : Work(),
            .tableBytes = squares_ ? squares_->tableBytes() : 0};
  }

  Bytes packParameters() const override {
    std::vector<int32_t> words(contraction_.outputs() * fields());
    for (int64_t output = 0; output < contraction_.outputs(); ++output) {
      const std::array<int32_t, kFields> parameters = parametersOf(output);
      for (int field = 0; field < fields(); ++field)
        words[(output * traits().channelBytes + offsetOf(field)) / 4] = parameters[field];
    }
    const auto bytes = std::as_bytes(std::span(words));
    return {bytes.begin(), bytes.end()};
  }

  WeightCodec& weights() const override { return *codec_; }

  void begin(MachineBuilder& code, const ContractionPointers& /*pointers*/) override {
    if (squares_) squares_->begin(code, module_);
  }

  Reg loadInput(MachineBuilder& code, const Address& address) override {
    return loadCentred(code, contraction_.input.type(), address, subtracted_, factorBytes_);
  }

  Reg loadFromPanel(MachineBuilder& code, const Address& address) override {
    return loadCentred(code, panelType(), address, 0, factorBytes_);
  }

  Reg factorOf(MachineBuilder& code, Reg input) override { return squares_ ? squares_->placeOf(code, input) : input; }

  Reg padding(MachineBuilder& code) override { return code.constant(quantization_.inputZero - subtracted_); }

  Reg loadStart(MachineBuilder& code, const Address& channel) override {
    return code.load(Lw, channel + offsetOf(kStart));
  }

  void multiplyAdd(MachineBuilder& code, Reg sum, Reg from, Reg input, Reg weight, bool /*odd*/) override {
    if (sum.isVector()) return code.assign(sum, factorBytes_ == 2 ? Vwmacc : Vmacc, weight, input, from);
    if (squares_) return squares_->multiplyAdd(code, sum, from, input, weight);
    const Reg product = multiplySmall(code, module_, input, weight);
    if (from == kZero) return code.move(sum, product);
    code.assign(sum, Add, from, product);
  }

  void beginOutputs(MachineBuilder& code) override {
    if (!requantizes()) return;
    low_ = code.constant(static_cast<int64_t>(contraction_.low));
    high_ = code.constant(static_cast<int64_t>(contraction_.high));
    if (contraction_.residual) residualMultiplier_ = code.constant(scaling_.residualMultiplier);
  }

  void rescale(MachineBuilder& code, std::span<const Reg> sums, const Address& channel) override {
    if (!requantizes()) return;
    // Each step for all the sums, so that none waits for the multiplier.
    const auto forAll = [&](Opcode opcode, Reg parameter) {
      for (const Reg sum : sums) code.assign(sum, opcode, sum, parameter);
    };
    if (scaling_.raises) forAll(Sll, code.load(Lw, channel + offsetOf(kRaise)));
    const Reg multiplier = code.load(Lw, channel + offsetOf(kMultiplier));
    for (const Reg sum : sums) code.move(sum, multiplyHigh(code, module_, sum, multiplier));
    forAll(Add, code.load(Lw, channel + offsetOf(kAddend)));
    if (!contraction_.residual) dropFractions(code, sums, code.load(Lw, channel + offsetOf(kShift)));
  }

  void addResidual(MachineBuilder& code, Reg sum, const Address& residual) override {
    const Reg steps = loadCentred(code, resultType_, residual, 0, 4);
    if (sum.isVector()) return code.assign(sum, Vmacc, steps, residualMultiplier_, sum);
    code.assign(sum, Add, sum, multiplySmall(code, module_, residualMultiplier_, steps));
  }

  void clamp(MachineBuilder& code, std::span<const Reg> sums) override {
    if (contraction_.residual) dropFractions(code, sums, code.constant(scaling_.channels[0].shift));
    if (!requantizes() || narrowingClamps()) return;
    for (const Reg sum : sums) {
      code.raiseTo(sum, low_);
      code.lowerTo(sum, high_);
    }
  }

  Reg narrow(MachineBuilder& code, Reg sum) override { return code.op(narrowingClamps() ? Vnclip : Vnsrl, sum, 0); }

  /// Four times a transformed weight is a whole number. Sums on the way may wrap, as long as four times the last fits.
  std::unique_ptr<Arithmetic> forWinograd() const override {
    const Extremes extremes = findExtremes();
    if (squares_ || subtracted_ != 0 || bytesOf(contraction_.input.type()) > 1 || 9 * extremes.weight > INT16_MAX ||
        4 * extremes.sum > INT32_MAX) {
      return nullptr;
    }
    auto transformed = std::make_unique<IntegerArithmetic>(*this);
    transformed->winograd_ = true;
    transformed->codec_ = std::make_shared<IntegerWeights>(ir::ElementType::Int16, 0, 2, 4);
    return transformed;
  }

  void unscale(MachineBuilder& code, Reg sum) override {
    code.assign(sum, code.isa().xlen() == 64 ? Sraiw : Srai, sum, 2);
  }

  std::unique_ptr<Arithmetic> centredOn(int64_t input) const override {
    if (input == subtracted_) return nullptr;
    auto centred = std::make_unique<IntegerArithmetic>(*this);
    centred->subtracted_ = input;
    centred->factorBytes_ = centredRangeOf(contraction_.input, input).fits(ir::ElementType::Int16) ? 2 : 4;
    return centred;
  }

  /// On RV64 a constant may be too far away for a kernel to address it.
  std::unique_ptr<Arithmetic> withTable() const override {
    if (module_.isa().canMultiply() || module_.isa().xlen() > 32 || width_ == Width::Vector) return nullptr;
    if (!weights_ || bytesOf(contraction_.input.type()) > 1) return nullptr;
    auto tabled = std::make_unique<IntegerArithmetic>(*this);
    tabled->squares_ = QuarterSquares::reaching(UINT8_MAX + findExtremes().weight);
    tabled->codec_ = QuarterSquares::asDistances(codec_);
    return tabled->squares_ ? std::move(tabled) : nullptr;
  }

  std::optional<int> sumBits() const override {
    if (subtracted_ != 0) return std::nullopt;
    // Winograd's inputs and weights are both up to four times as large, and its unsigned inputs gain a sign.
    const int64_t largest = findExtremes().sum * (winograd_ ? 32 : 1);
    return static_cast<int>(std::bit_width(static_cast<uint64_t>(largest))) + 1;
  }

 private:
  /// The largest magnitudes of a constant weight, and of an output's sum of products with any inputs.
  struct Extremes {
    int64_t weight = 0;
    int64_t sum = 0;
  };

  void dropFractions(MachineBuilder& code, std::span<const Reg> sums, Reg shift) const {
    if (scaling_.breaksTies) {
      for (const Reg sum : sums) {
        const Reg odd = code.op(Sra, sum, shift);
        code.assign(odd, Andi, odd, 1);
        code.assign(sum, Add, sum, odd);
      }
    }
    for (const Reg sum : sums) code.assign(sum, Sra, sum, shift);
    if (!scaling_.breaksTies || quantization_.outputZero == 0) return;
    const Reg zero = code.constant(quantization_.outputZero);
    for (const Reg sum : sums) code.assign(sum, Add, sum, zero);
  }

  Extremes findExtremes() const {
    Extremes extremes;
    for (int64_t output = 0; output < contraction_.outputs(); ++output) {
      int64_t positive = 0;
      int64_t negative = 0;
      const int64_t first = contraction_.weightIndex(0, output, 0);
      const int64_t step = contraction_.weightIndex(0, 0, 1);
      for (int64_t term = 0, reductionSize = contraction_.reductionSize(); term < reductionSize; ++term) {
        const int64_t weight = weights_->integer(first + term * step) - quantization_.weightZero;
        (weight > 0 ? positive : negative) += std::abs(weight);
        extremes.weight = std::max(extremes.weight, std::abs(weight));
      }
      extremes.sum = std::max(extremes.sum, largestSumFor(positive, negative));
    }
    return extremes;
  }

  /// Takes the magnitudes of an output's weights of each sign. A byte less a zero point from the run has two bytes, but
  /// few steps.
  int64_t largestSumFor(int64_t positive, int64_t negative) const {
    const ir::ElementType type = contraction_.input.type();
    if (bytesOf(type) > 1)
      return (std::abs(quantization_.inputZero) + quantization_.mostInputSteps) * (positive + negative);
    return isUnsigned(type) ? 255 * std::max(positive, negative) : 128 * (positive + negative);
  }

  Work workOfProduct() const {
    if (width_ == Width::Vector) return Work::of(InstructionClass::VectorArithmetic);
    if (squares_) return QuarterSquares::workOfMultiplyAdd();
    return workOfMultiplySmall(module_.isa(), winograd_ ? 11 : 8) + workOfAddition(width_);
  }

  ir::ElementType panelType() const {
    if (subtracted_ == 0 && !winograd_) return contraction_.input.type();
    return factorBytes_ == 2 ? ir::ElementType::Int16 : ir::ElementType::Int32;
  }

  bool requantizes() const { return !quantization_.multipliers.empty(); }
  bool narrowingClamps() const {
    return width_ == Width::Vector && resultType_ == ir::ElementType::Int8 && contraction_.low == INT8_MIN &&
           contraction_.high == INT8_MAX;
  }

  int fields() const {
    if (!requantizes()) return 1;
    return scaling_.raises ? kFields : kRaise;
  }
  /// A scalar finds a channel's fields together, and a vector one field of neighbouring channels.
  int64_t offsetOf(int field) const { return 4 * field * (width_ == Width::Vector ? contraction_.outputs() : 1); }

  std::array<int32_t, kFields> parametersOf(int64_t output) const {
    const auto word = [](auto value) { return static_cast<int32_t>(value); };
    const int64_t folded = quantization_.inputZero - subtracted_;
    int64_t start = 0;
    for (int64_t term = 0; folded != 0 && term < contraction_.reductionSize(); ++term) {
      start -= folded * (weights_->integer(contraction_.weightIndex(0, output, term)) - quantization_.weightZero);
    }
    if (!requantizes()) return {word(start)};
    const ChannelScaling& scaling = scaling_.channels[output];
    return {word(start + scaling.bias), scaling.multiplier, scaling.addend, scaling.shift, scaling.raise};
  }

  /// Returns, for each output channel, the magnitude that no input can take its sum beyond.
  std::vector<double> largestSums() const {
    const ir::Wide inputSteps = centredRangeOf(contraction_.input, quantization_.inputZero).magnitude();
    const auto input = static_cast<double>(std::min<ir::Wide>(inputSteps, quantization_.mostInputSteps));
    if (!weights_) {
      const ir::Wide steps = centredRangeOf(contraction_.weights, quantization_.weightZero).magnitude();
      const double term = input * static_cast<double>(std::min<ir::Wide>(steps, ir::kMostWeightSteps));
      return std::vector(contraction_.outputs(), term * static_cast<double>(contraction_.reductionSize()));
    }
    std::vector<double> sums(contraction_.outputs());
    ir::OutputCursor output(contraction_);
    for (int64_t index = 0, count = weights_->count(); index < count; ++index)
      sums[output.next()] += input * static_cast<double>(std::abs(weights_->integer(index) - quantization_.weightZero));
    return sums;
  }

  Module& module_;
  Width width_;
  const ir::Contraction& contraction_;
  const ir::Quantization& quantization_;
  ir::ElementType resultType_;
  std::shared_ptr<WeightCodec> codec_;
  /// This is empty for weights that are computed at run time.
  std::optional<ir::Tensor> weights_;
  /// This is taken off each input. The rest of the zero point is folded.
  int64_t subtracted_ = 0;
  /// An input of 16 bits may need more once its zero point is taken off, and so does one without a sign.
  int factorBytes_ = 2;
  Requantization scaling_;
  bool winograd_ = false;
  std::optional<QuarterSquares> squares_;
  Reg low_;
  Reg high_;
  Reg residualMultiplier_;
};

}  // namespace

std::unique_ptr<Arithmetic> makeIntegerArithmetic(Module& module, const ir::Contraction& contraction,
                                                  const ir::Value& result, Width widest) {
  return std::make_unique<IntegerArithmetic>(module, contraction, result, widest);
}

}  // namespace onnx2rv::backend
