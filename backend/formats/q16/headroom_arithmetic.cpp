// An output's weights are scaled to sum to under 2^31, so the upper words of their products with any inputs sum to
// under 2^30. The inputs are first shifted left as far as the largest allows, which makes those upper words precise.
// A sum then has `gain` more fraction bits than Q16.16, and one shift for each output takes them off.
//
// With large inputs and large weights the gain is not positive. The outputs are then stored too coarsely by
// `deficit` bits, and a pass at the end shifts them up, saturating. The tiles themselves never test for overflow.
#include <algorithm>
#include <bit>
#include <cmath>

#include "backend/formats/multiply.h"
#include "backend/formats/narrow_weights.h"
#include "backend/formats/q16/contractions.h"
#include "backend/formats/q16/fixed.h"
#include "backend/formats/q16/helpers.h"

namespace onnx2rv::backend::q16 {
namespace {

using enum Opcode;

/// The bias stays under 2^29 and the rounding half at 2^28, so that they fit beside the products.
constexpr int kBiasBits = 29;
constexpr int kMostGain = 28;

/// Byte offsets in the header.
enum Header : uint8_t { kBaseGain = 0, kBiasGain = 4, kLow = 8, kHigh = 12, kHeaderBytes = 16 };

/// Weights that the run computes are Q16.16 in the arena. They get their own headroom, less the bits that their sum may
/// need.
struct ComputedWeights final : WeightCodec {
  int bytes() const override { return 4; }
  Work decoding() const override { return Work::of(InstructionClass::Alu, 2.5); }
  void pack(PackedWeights& /*packed*/, double /*weight*/, bool /*odd*/) const override {
    bug("computed weights are not packed");
  }

  Reg load(MachineBuilder& code, const Address& address, bool odd) const override {
    const Reg weight = code.op(Srai, code.op(Sll, code.load(Lw, address), shift), guardBits);
    return odd ? code.op(Sub, kZero, weight) : weight;
  }

  Reg shift;
  int guardBits = 0;
};

class HeadroomArithmetic final : public Arithmetic {
 public:
  HeadroomArithmetic(Module& module, const ir::Contraction& contraction, const ir::Value& result,
                     bool inputIsNonNegative, Width width)
      : module_(module),
        width_(width),
        contraction_(contraction),
        outputCount_(result.count()),
        inputIsNonNegative_(inputIsNonNegative),
        biases_(biasesOf(contraction)),
        biasGain_(std::min(biasFraction(biases_, kBiasBits) - kTensorFraction, kMostGain)) {
    if (contraction.weights.isConstant()) {
      fraction_ = weightFraction(contraction, biasGain_ + 32);
      // Each product is rounded down. Subtracting the negated ones makes half of those errors point up, so they cancel.
      packed_ = wordCodecFor(contraction, module, fraction_, true);
    } else {
      computed_ = std::make_shared<ComputedWeights>();
      computed_->guardBits =
          std::max(1, static_cast<int>(std::bit_width(static_cast<uint64_t>(contraction.reductionSize() - 1))));
      fraction_ = kTensorFraction - computed_->guardBits;
    }
  }

  Traits traits() const override {
    const int scalarTemporaries = (module_.isa().canMultiply() ? 2 : 7) + (packed_ ? 0 : 1);
    return {.bank = Bank::Integer,
            .inputBytes = 4,
            .panelBytes = 4,
            .outputBytes = 4,
            .headerBytes = kHeaderBytes,
            .channelBytes = 4,
            .temporaries = width_ == Width::Vector ? 1 : scalarTemporaries,
            .product = workOfMultiplyHigh(module_.isa(), width_) + workOfAddition(width_),
            .input = Work::of(InstructionClass::Alu, spareBits_ > 0 ? 2 : 1),
            .output = Work::of(InstructionClass::Alu, 3) + Work::of(InstructionClass::Store),
            .width = width_,
            .scansOperands = true};
  }

  WeightCodec& weights() const override { return packed_ ? *packed_ : *computed_; }

  Bytes packParameters() const override {
    Bytes packed;
    for (const int32_t word :
         {fraction_ - 32 - spareBits_, biasGain_, boundOf(contraction_.low), boundOf(contraction_.high)})
      append(packed, word);
    for (const double bias : biases_)
      append(packed, static_cast<int32_t>(std::lround(std::ldexp(bias, kTensorFraction + biasGain_))));
    return packed;
  }

  void multiplyAdd(MachineBuilder& code, Reg sum, Reg from, Reg input, Reg weight, bool odd) override {
    const Reg product = multiplyHigh(code, module_, input, weight);
    if (from == kZero && !odd) return code.move(sum, product);
    code.assign(sum, odd ? Sub : Add, from, product);
  }

  void begin(MachineBuilder& code, const ContractionPointers& pointers) override {
    const Address header{pointers.parameters};
    output_ = code.copy(pointers.output);
    code.comment("choose the shifts from the headroom of the input");
    inputShift_ = headroomOf(code, module_, pointers.input, contraction_.input.count(), inputIsNonNegative_);
    if (computed_) computed_->shift = headroomOf(code, module_, pointers.weights, contraction_.weights.count(), false);
    // A residual that fills its word leaves no room to add to it.
    const Reg leastDeficit = contraction_.residual
                                 ? code.op(Sltiu, headroomOf(code, module_, pointers.residual, outputCount_, false), 1)
                                 : kZero;

    // The sums can be no finer than the bias that they start from.
    const Reg biasGain = code.load(Lw, header + kBiasGain);
    const Reg gain = code.load(Lw, header + kBaseGain);
    for (const Reg shift : {computed_ ? computed_->shift : Reg{}, inputShift_}) {
      if (!shift) continue;
      code.lowerTo(shift, code.op(Sub, biasGain, gain));
      code.assign(gain, Add, gain, shift);
    }
    deficit_ = code.op(Sub, code.constant(1), gain);
    code.raiseTo(deficit_, leastDeficit);
    outputShift_ = code.op(Add, gain, deficit_);
    half_ = code.op(Sll, code.constant(1), code.plus(outputShift_, -1));
    biasShift_ = code.op(Sub, biasGain, gain);
    for (const Reg shift : {deficit_, biasShift_}) code.lowerTo(shift, code.constant(31));

    // Bounds are rounded inwards, so that they still hold once the outputs are shifted up.
    const Reg low = code.load(Lw, header + kLow);
    low_ = code.op(Sub, kZero, code.op(Sra, code.op(Sub, kZero, low), deficit_));
    high_ = code.op(Sra, code.load(Lw, header + kHigh), deficit_);
  }

  void end(MachineBuilder& code) override {
    code.when({Bne, deficit_}, [&] {
      code.comment("the outputs were stored too coarsely: shift them up");
      const Reg saturated = shiftUpSaturating(code, module_, output_, outputCount_, deficit_);
      code.when({Bne, saturated}, [&] { code.report(ir::Status::Saturated); });
    });
  }

  void beginInputs(MachineBuilder& code) override { near_.inputShift = code.copy(inputShift_); }

  void beginOutputs(MachineBuilder& code) override {
    near_.outputShift = code.copy(outputShift_);
    near_.deficit = code.copy(deficit_);
    near_.low = contraction_.low == 0 ? kZero : code.copy(low_);
    near_.high = code.copy(high_);
  }

  Reg loadInput(MachineBuilder& code, const Address& address) override {
    const Reg input = code.op(Sll, code.load(Lw, address), near_.inputShift);
    return spareBits_ > 0 ? code.op(Srai, input, spareBits_) : input;
  }

  Reg loadStart(MachineBuilder& code, const Address& channel) override {
    return contraction_.bias ? code.op(Add, code.op(Sra, code.load(Lw, channel), biasShift_), half_) : code.copy(half_);
  }

  void rescale(MachineBuilder& code, std::span<const Reg> sums, const Address& /*channel*/) override {
    for (const Reg sum : sums) code.assign(sum, Sra, sum, near_.outputShift);
  }

  void addResidual(MachineBuilder& code, Reg sum, const Address& residual) override {
    code.assign(sum, Add, sum, code.op(Sra, code.load(Lw, residual), near_.deficit));
  }

  void clamp(MachineBuilder& code, std::span<const Reg> sums) override {
    for (const Reg sum : sums) {
      if (boundOf(contraction_.low) > INT32_MIN) code.raiseTo(sum, near_.low);
      if (boundOf(contraction_.high) < INT32_MAX) code.lowerTo(sum, near_.high);
    }
  }

  /// No transformed weight is larger than the sum of its filter's magnitudes, so it fits at the same scale.
  std::unique_ptr<Arithmetic> forWinograd() const override {
    auto transformed = std::make_unique<HeadroomArithmetic>(*this);
    transformed->spareBits_ = 2;
    return transformed;
  }

 private:
  Module& module_;
  Width width_;
  const ir::Contraction& contraction_;
  int64_t outputCount_;
  bool inputIsNonNegative_;
  std::vector<double> biases_;
  /// The bias has this many more fraction bits than Q16.16.
  int biasGain_;
  /// The first of these is for constant weights, and the second for any others.
  std::shared_ptr<WeightCodec> packed_;
  std::shared_ptr<ComputedWeights> computed_;
  /// The fraction bits of the weights, before any run-time shift.
  int fraction_ = 0;
  /// The inputs keep this many bits of their headroom.
  int spareBits_ = 0;

  Reg output_, inputShift_, outputShift_, biasShift_, deficit_, half_, low_, high_;
  /// Short-lived copies of those, for the stretch of code in hand.
  struct {
    Reg inputShift, outputShift, deficit, low, high;
  } near_;
};

}  // namespace

std::unique_ptr<Arithmetic> makeHeadroomArithmetic(Module& module, const ir::Contraction& contraction,
                                                   const ir::Value& result, bool inputIsNonNegative, Width width) {
  return std::make_unique<HeadroomArithmetic>(module, contraction, result, inputIsNonNegative, width);
}

}  // namespace onnx2rv::backend::q16
