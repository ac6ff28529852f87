#include "backend/formats/narrow_weights.h"

#include <algorithm>
#include <bit>
#include <cmath>

#include "backend/formats/multiply.h"
#include "backend/formats/scaled_weights.h"
#include "ir/weights.h"

namespace onnx2rv::backend {
namespace {

using enum Opcode;

/// Float16 or bfloat16, which become float32.
class HalfWeights final : public WeightCodec {
 public:
  HalfWeights(const ir::Packing& packing, const Isa& isa, Width width)
      : packing_(packing),
        isBrainFloat_(packing.type == ir::DataType::BFloat16),
        converts_(!isBrainFloat_ && isa.has(width == Width::Vector ? "zvfhmin" : "zfhmin")) {}

  int bytes() const override { return 2; }
  int temporaries(Width width) const override { return width == Width::Vector || rebiases() ? 1 : 0; }
  ir::Tensor elementsOf(const ir::Value& weights) const override { return weights.stored(); }

  Work decoding() const override {
    const Work arithmetic = Work::of(InstructionClass::FloatArithmetic);
    if (converts_) return arithmetic;
    return isBrainFloat_ ? Work::of(InstructionClass::Alu, 2) : Work::of(InstructionClass::Alu, 3) + arithmetic;
  }

  void pack(PackedWeights& packed, double weight, bool /*odd*/) const override {
    packed.append(static_cast<uint16_t>(packing_.encode(weight)));
  }

  void begin(MachineBuilder& code) override {
    if (!rebiases()) return;
    withoutSignCopies_ = code.constant(std::bit_cast<int32_t>(0x8fffe000U));
    biasDifference_ = code.op(FmvWX, code.constant(std::bit_cast<int32_t>(0x1p112F)));
  }

  Reg load(MachineBuilder& code, const Address& address, bool /*odd*/) const override {
    if (converts_) return code.op(address.spread ? VfwcvtFF : FcvtSH, code.load(Flh, address));
    const auto asFloat = [&](Reg bits) { return bits.isVector() ? bits : code.op(FmvWX, bits); };
    const Reg bits = loadCentred(code, ir::ElementType::Int16, address, 0, 4);
    if (isBrainFloat_) return asFloat(code.op(Slli, bits, 16));
    // With its fields in a float32's places, a float16 is 2^112 times too small, even if it is subnormal.
    return code.op(FmulS, asFloat(code.op(And, code.op(Slli, bits, 13), withoutSignCopies_)), biasDifference_);
  }

 private:
  bool rebiases() const { return !isBrainFloat_ && !converts_; }

  ir::Packing packing_;
  bool isBrainFloat_;
  bool converts_;
  Reg withoutSignCopies_;
  Reg biasDifference_;
};

class ScaledFloatWeights final : public ScaledWeights {
 public:
  ScaledFloatWeights(std::unique_ptr<WeightCodec> elements, bool areIntegers, BlockTable table)
      : ScaledWeights(std::move(elements), std::move(table), Bank::Float), areIntegers_(areIntegers) {}

  Work decoding() const override {
    return elements().decoding() + Work::of(InstructionClass::Alu, hasZeroPoints() ? 1 : 0) +
           Work::of(InstructionClass::FloatArithmetic, areIntegers_ ? 2 : 1);
  }

  Reg apply(MachineBuilder& code, Reg element, const BlockScale& block, bool /*odd*/) const override {
    if (block.zeroPoint) element = code.op(Sub, element, block.zeroPoint);
    if (areIntegers_) element = code.op(element.isVector() ? VfcvtFX : FcvtSW, element);
    return code.op(FmulS, element, block.scale);
  }

 private:
  bool areIntegers_;
};

/// A word with no more significant bits than a float16 has, as 12 bits of mantissa and 4 of shift.
class ShortWordWeights final : public WeightCodec {
 public:
  /// With `isDoubled`, which the largest words need, each one is stored as its half.
  ShortWordWeights(int fraction, bool negatesOdd, bool isDoubled)
      : scale_(std::ldexp(1.0, fraction - kShiftBits - (isDoubled ? 1 : 0))),
        negatesOdd_(negatesOdd),
        isDoubled_(isDoubled) {}

  int bytes() const override { return 2; }
  Work decoding() const override { return Work::of(InstructionClass::Alu, isDoubled_ ? 4 : 3); }
  int temporaries(Width /*width*/) const override { return 1; }

  void pack(PackedWeights& packed, double weight, bool odd) const override {
    constexpr int kSignificantBits = 11;
    const auto magnitude = static_cast<uint32_t>(std::abs(weight) * scale_);
    const int shift = std::max(static_cast<int>(std::bit_width(magnitude)) - kSignificantBits, 0);
    const int mantissa = static_cast<int>(magnitude >> shift) * ((weight < 0) != (odd && negatesOdd_) ? -1 : 1);
    packed.append(static_cast<int16_t>(mantissa * (1 << kShiftBits) + shift));
  }

  Reg load(MachineBuilder& code, const Address& address, bool /*odd*/) const override {
    const Reg bits = loadCentred(code, ir::ElementType::Int16, address, 0, 4);
    const Reg shift = code.op(Andi, bits, (1 << kShiftBits) - 1);
    const Reg word = code.op(Sll, code.op(Andi, bits, -(1 << kShiftBits)), shift);
    return isDoubled_ ? code.op(Slli, word, 1) : word;
  }

 private:
  static constexpr int kShiftBits = 4;

  double scale_;
  bool negatesOdd_;
  bool isDoubled_;
};

class ScaledWordWeights final : public ScaledWeights {
 public:
  ScaledWordWeights(Module& module, const ir::Packing& packing, BlockTable table, bool negatesOdd)
      : ScaledWeights(std::make_unique<PackedIntegerWeights>(packing, 4), std::move(table), Bank::Integer),
        module_(module),
        negatesOdd_(negatesOdd) {}

  Work decoding() const override {
    const double centring = hasZeroPoints() ? 1 : negatesOdd_ ? 0.5 : 0;
    return elements().decoding() + Work::of(InstructionClass::Alu, centring) + workOfMultiplySmall(module_.isa());
  }

  Reg apply(MachineBuilder& code, Reg element, const BlockScale& block, bool odd) const override {
    if (odd && negatesOdd_) {
      element = code.op(Sub, block.zeroPoint ? block.zeroPoint : kZero, element);
    } else if (block.zeroPoint) {
      element = code.op(Sub, element, block.zeroPoint);
    }
    return element.isVector() ? code.op(Mul, element, block.scale) : multiplySmall(code, module_, block.scale, element);
  }

 private:
  Module& module_;
  bool negatesOdd_;
};

std::optional<ir::Packing> packingOfWeights(const ir::Contraction& contraction) {
  std::optional<ir::Packing> packing = packingOf(contraction.weights);
  // The depthwise generator reads each weight by itself.
  if (packing && packing->type == ir::DataType::Int4 && contraction.isDepthwise()) packing->type = ir::DataType::Int8;
  return packing;
}

bool hasOnlyPowersOfTwo(const std::vector<double>& scales) {
  return std::ranges::all_of(
      scales, [](double scale) { return scale == 0 || std::abs(scale) == std::ldexp(1.0, std::ilogb(scale)); });
}

/// Each scale is cut to a whole number, which moves a sum's weights by at most as much as their steps add up to.
bool survivesWholeScales(const ir::Contraction& contraction, const ir::Packing& packing, const BlockTable& table) {
  constexpr double kMostSteps = 0x1p19;
  const ir::Tensor stored = contraction.weights.stored();
  double steps = 0;
  for (int64_t index = 0, count = stored.count(); index < count; ++index)
    steps += std::abs(stored.real(index) - static_cast<double>(packing.offset));
  const auto fitsWord = [](double scale) { return std::abs(scale) <= INT32_MAX; };
  return steps <= kMostSteps * static_cast<double>(table.outputs) && std::ranges::all_of(table.scales, fitsWord);
}

}  // namespace

std::unique_ptr<WeightCodec> floatCodecFor(const ir::Contraction& contraction, const Isa& isa, Width width) {
  const int bytes = bytesOf(contraction.weights.type());
  const std::optional<ir::Packing> packing = bytes == 4 ? packingOfWeights(contraction) : std::nullopt;
  if (!packing) return std::make_unique<FloatWeights>(bytes);
  std::unique_ptr<WeightCodec> elements;
  if (packing->holdsFloats()) {
    elements = std::make_unique<HalfWeights>(*packing, isa, width);
  } else {
    elements = std::make_unique<PackedIntegerWeights>(*packing, 4);
  }
  if (!contraction.weights.encoding().isScaled()) return elements;
  std::optional<BlockTable> table = blockTableOf(contraction, *packing);
  if (!table) return std::make_unique<FloatWeights>(bytes);
  return std::make_unique<ScaledFloatWeights>(std::move(elements), !packing->holdsFloats(), std::move(*table));
}

std::unique_ptr<WeightCodec> wordCodecFor(const ir::Contraction& contraction, Module& module, int fraction,
                                          bool negatesOdd) {
  const ir::Value& weights = contraction.weights;
  const std::optional<ir::Packing> packing = packingOfWeights(contraction);
  if (packing && packing->holdsFloats() && hasOnlyPowersOfTwo(weights.encoding().scales)) {
    const double largest = std::ldexp(ir::largestMagnitudeIn(weights.constant()), fraction);
    return std::make_unique<ShortWordWeights>(fraction, negatesOdd, largest >= 0x1p30);
  }
  const bool areSteps = packing && !packing->holdsFloats() && weights.encoding().isScaled();
  if (std::optional<BlockTable> table = areSteps ? blockTableOf(contraction, *packing) : std::nullopt) {
    for (double& scale : table->scales) scale = std::ldexp(scale, fraction);
    if (survivesWholeScales(contraction, *packing, *table))
      return std::make_unique<ScaledWordWeights>(module, *packing, std::move(*table), negatesOdd);
  }
  return std::make_unique<FixedPointWeights>(fraction, negatesOdd);
}

}  // namespace onnx2rv::backend
