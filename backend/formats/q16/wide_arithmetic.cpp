// An input is under 2^31 and an output's weights sum to under 2^31, so the products sum to under 2^62.
#include <algorithm>
#include <cmath>

#include "backend/formats/narrow_weights.h"
#include "backend/formats/q16/contractions.h"
#include "backend/formats/q16/fixed.h"

namespace onnx2rv::backend::q16 {
namespace {

using enum Opcode;

class WideArithmetic final : public Arithmetic {
 public:
  WideArithmetic(Module& module, const ir::Contraction& contraction)
      : contraction_(contraction),
        biases_(biasesOf(contraction)),
        fraction_(weightFraction(contraction, std::min(biasFraction(biases_, 61) - kTensorFraction, 60))),
        weights_(wordCodecFor(contraction, module, fraction_, false)) {}

  Traits traits() const override {
    return {.bank = Bank::Integer,
            .inputBytes = 4,
            .panelBytes = panelBytes_,
            .outputBytes = 4,
            .headerBytes = 16,
            .channelBytes = 8,
            .temporaries = 2,
            .product = Work::of(InstructionClass::Multiply) + Work::of(InstructionClass::Alu),
            .input = {},
            .output = Work::of(InstructionClass::Alu, 2) + Work::of(InstructionClass::Branch, 2) +
                      Work::of(InstructionClass::Store),
            .sumBytes = 8};
  }

  Bytes packParameters() const override {
    Bytes packed;
    append(packed, int64_t{fraction_});
    append(packed, boundOf(contraction_.low));
    append(packed, boundOf(contraction_.high));
    const int64_t half = int64_t{1} << (fraction_ - 1);
    for (const double bias : biases_)
      append(packed, std::llround(std::ldexp(bias, kTensorFraction + fraction_)) + half);
    return packed;
  }

  WeightCodec& weights() const override { return *weights_; }

  void begin(MachineBuilder& code, const ContractionPointers& pointers) override {
    header_ = code.copy(pointers.parameters);
  }

  void beginOutputs(MachineBuilder& code) override {
    const Reg header = code.copy(header_);
    shift_ = code.load(Ld, {header});
    low_ = contraction_.low == 0 ? kZero : code.load(Lw, {header, 8});
    high_ = code.load(Lw, {header, 12});
  }

  Reg loadStart(MachineBuilder& code, const Address& channel) override { return code.load(Ld, channel); }

  void multiplyAdd(MachineBuilder& code, Reg sum, Reg from, Reg input, Reg weight, bool /*odd*/) override {
    code.assign(sum, Add, from, code.op(Mul, input, weight));
  }

  void rescale(MachineBuilder& code, std::span<const Reg> sums, const Address& /*channel*/) override {
    for (const Reg sum : sums) code.assign(sum, Sra, sum, shift_);
  }

  void addResidual(MachineBuilder& code, Reg sum, const Address& residual) override {
    code.assign(sum, Add, sum, code.load(Lw, residual));
  }

  /// A bound that the model does not set is the end of Q16.16's range, and passing it is a saturation.
  void clamp(MachineBuilder& code, std::span<const Reg> sums) override {
    for (const Reg sum : sums) {
      const auto saturateAt = [&](Reg bound) {
        code.move(sum, bound);
        code.report(ir::Status::Saturated);
      };
      if (boundOf(contraction_.low) > INT32_MIN) code.raiseTo(sum, low_);
      if (boundOf(contraction_.low) == INT32_MIN) code.rarely({Blt, sum, low_}, [&] { saturateAt(low_); });
      if (boundOf(contraction_.high) < INT32_MAX) code.lowerTo(sum, high_);
      if (boundOf(contraction_.high) == INT32_MAX) code.rarely({Blt, high_, sum}, [&] { saturateAt(high_); });
    }
  }

  Reg loadInput(MachineBuilder& code, const Address& address) override { return code.load(Lw, address); }

  /// No transformed weight is larger than the sum of its filter's magnitudes, so it fits at the same scale.
  std::unique_ptr<Arithmetic> forWinograd() const override {
    auto transformed = std::make_unique<WideArithmetic>(*this);
    transformed->panelBytes_ = 8;
    return transformed;
  }

 private:
  const ir::Contraction& contraction_;
  std::vector<double> biases_;
  int fraction_;
  std::shared_ptr<WeightCodec> weights_;
  int panelBytes_ = 4;
  Reg header_;
  Reg shift_;
  Reg low_;
  Reg high_;
};

}  // namespace

std::unique_ptr<Arithmetic> makeWideArithmetic(Module& module, const ir::Contraction& contraction) {
  return std::make_unique<WideArithmetic>(module, contraction);
}

}  // namespace onnx2rv::backend::q16
