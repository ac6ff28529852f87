// RV32 and vectors use `mulh`, which rounds each product down. Every other product is subtracted, with its weight
// negated, so that half of those errors point up and they cancel. RV64 sums the whole products, and takes the upper
// word once.
#include "backend/formats/upper_word_arithmetic.h"

#include <algorithm>
#include <cmath>

#include "backend/formats/multiply.h"
#include "backend/formats/narrow_weights.h"
#include "ir/weights.h"

namespace onnx2rv::backend {
namespace {

using enum Opcode;

/// Weights that the run computes cannot be stored negated.
class NegatingWeights final : public WeightCodec {
 public:
  int bytes() const override { return 4; }
  Work decoding() const override { return Work::of(InstructionClass::Alu, 0.5); }
  void pack(PackedWeights& /*packed*/, double /*weight*/, bool /*odd*/) const override {
    bug("computed weights are not packed");
  }

  Reg load(MachineBuilder& code, const Address& address, bool odd) const override {
    const Reg weight = code.load(Lw, address);
    return odd ? code.op(Sub, kZero, weight) : weight;
  }
};

class UpperWordArithmetic final : public Arithmetic {
 public:
  UpperWordArithmetic(Module& module, const ir::Contraction& contraction, Width width)
      : module_(module),
        contraction_(contraction),
        width_(width),
        isExact_(width == Width::Scalar && module.isa().xlen() == 64 && module.isa().canMultiply()) {
    if (contraction.weights.isConstant() || isExact_) {
      weights_ = wordCodecFor(contraction, module, 0, !isExact_);
    } else {
      weights_ = std::make_shared<NegatingWeights>();
    }
  }

  Traits traits() const override {
    const Work multiplying =
        isExact_ ? Work::of(InstructionClass::Multiply) : workOfMultiplyHigh(module_.isa(), width_);
    const int scalarTemporaries = module_.isa().canMultiply() ? 2 : 7;
    return {.bank = Bank::Integer,
            .inputBytes = 4,
            .panelBytes = isExact_ && isWinograd_ ? 8 : 4,
            .outputBytes = 4,
            .headerBytes = 0,
            .channelBytes = 0,
            .temporaries = width_ == Width::Vector ? 1 : scalarTemporaries,
            .product = multiplying + workOfAddition(width_),
            .input = Work::of(InstructionClass::Alu, spareBits() > 0 ? 1 : 0),
            .output = Work::of(InstructionClass::Alu, isExact_ ? 1 : 0) + Work::of(InstructionClass::Store),
            .width = width_,
            .sumBytes = isExact_ ? 8 : 4};
  }

  Bytes packParameters() const override { return {}; }

  WeightCodec& weights() const override { return *weights_; }

  Reg loadInput(MachineBuilder& code, const Address& address) override {
    const Reg input = code.load(Lw, address);
    return spareBits() > 0 ? code.op(Srai, input, spareBits()) : input;
  }

  Reg loadStart(MachineBuilder& /*code*/, const Address& /*channel*/) override { return kZero; }

  void multiplyAdd(MachineBuilder& code, Reg sum, Reg from, Reg input, Reg weight, bool odd) override {
    const Reg product = isExact_ ? code.op(Mul, input, weight) : multiplyHigh(code, module_, input, weight);
    const bool subtracts = odd && !isExact_;
    if (from == kZero && !subtracts) return code.move(sum, product);
    code.assign(sum, subtracts ? Sub : Add, from, product);
  }

  void rescale(MachineBuilder& code, std::span<const Reg> sums, const Address& /*channel*/) override {
    if (!isExact_) return;
    for (const Reg sum : sums) code.assign(sum, Srai, sum, 32);
  }

  void addResidual(MachineBuilder& /*code*/, Reg /*sum*/, const Address& /*residual*/) override {
    bug("a sum of upper words has no residual");
  }
  void clamp(MachineBuilder& /*code*/, std::span<const Reg> /*sums*/) override {}

  /// No transformed weight is larger than the sum of its filter's magnitudes, so it fits a word if that sum does.
  std::unique_ptr<Arithmetic> forWinograd() const override {
    if (std::ranges::max(ir::sumsOfMagnitudes(contraction_)) > INT32_MAX) return nullptr;
    auto transformed = std::make_unique<UpperWordArithmetic>(*this);
    transformed->isWinograd_ = true;
    return transformed;
  }

  void unscale(MachineBuilder& code, Reg sum) override {
    if (spareBits() > 0) code.assign(sum, Slli, sum, spareBits());
  }

 private:
  /// Winograd's form adds four inputs, which must still fit a register.
  int spareBits() const { return isWinograd_ && !isExact_ ? 2 : 0; }

  Module& module_;
  const ir::Contraction& contraction_;
  Width width_;
  bool isExact_;
  bool isWinograd_ = false;
  std::shared_ptr<WeightCodec> weights_;
};

}  // namespace

std::unique_ptr<Arithmetic> makeUpperWordArithmetic(Module& module, const ir::Contraction& contraction, Width width) {
  return std::make_unique<UpperWordArithmetic>(module, contraction, width);
}

}  // namespace onnx2rv::backend
