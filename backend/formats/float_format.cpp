// Floats as they are: IEEE 754, in hardware where the ISA has it.
#include <algorithm>
#include <cmath>
#include <deque>

#include "backend/formats/float_math.h"
#include "backend/formats/narrow_weights.h"
#include "backend/formats/number_format.h"

namespace onnx2rv::backend {
namespace {

using enum Opcode;

class FloatArithmetic final : public Arithmetic {
 public:
  FloatArithmetic(const ir::Contraction& contraction, const Isa& isa, Width width, Goal goal)
      : contraction_(contraction),
        width_(width),
        favoursSize_(goal.size),
        bytes_(bytesOf(contraction.input.type())),
        weights_(floatCodecFor(contraction, isa, width)) {}

  Traits traits() const override {
    return {.bank = Bank::Float,
            .inputBytes = bytes_,
            .panelBytes = bytes_,
            .outputBytes = bytes_,
            .headerBytes = 2 * bytes_,
            .channelBytes = bytes_,
            .temporaries = 0,
            .product = Work::of(width_ == Width::Vector ? InstructionClass::VectorArithmetic
                                                        : InstructionClass::FloatArithmetic),
            .input = {},
            .output = Work::of(InstructionClass::FloatAlu) + Work::of(InstructionClass::Store),
            .width = width_,
            .sumBytes = bytes_,
            .factorBytes = bytes_};
  }

  Bytes packParameters() const override {
    Bytes packed;
    // Starting from zero makes a bound of -0 positive, as `clampVectors` takes it to be.
    appendReal(packed, 0.0 + contraction_.low);
    appendReal(packed, width_ == Width::Vector ? 0.0 - contraction_.high : contraction_.high);
    for (int64_t channel = 0; channel < contraction_.outputs(); ++channel) {
      appendReal(packed, contraction_.bias ? contraction_.bias.constant().real(channel) : 0);
    }
    return packed;
  }

  WeightCodec& weights() const override { return *weights_; }

  void begin(MachineBuilder& code, const ContractionPointers& pointers) override {
    header_ = code.copy(pointers.parameters);
  }

  void beginOutputs(MachineBuilder& code) override {
    const Opcode load = loadOpcode(width_ == Width::Vector ? Bank::Integer : Bank::Float, bytes_);
    if (!std::isinf(contraction_.low)) low_ = code.load(load, {header_});
    if (!std::isinf(contraction_.high)) high_ = code.load(load, {header_, bytes_});
  }

  Reg padding(MachineBuilder& code) override { return code.op(atWidth(FcvtSW, bytes_), kZero); }
  Reg loadStart(MachineBuilder& code, const Address& channel) override { return loadFromPanel(code, channel); }

  void multiplyAdd(MachineBuilder& code, Reg sum, Reg from, Reg input, Reg weight, bool /*odd*/) override {
    code.assign(sum, atWidth(FmaddS, bytes_), input, weight, from);
  }

  void addResidual(MachineBuilder& code, Reg sum, const Address& residual) override {
    code.assign(sum, atWidth(FaddS, bytes_), sum, loadFromPanel(code, residual));
  }

  /// RISC-V's fmin and fmax would replace a NaN by the bound, and plausible numbers would come of it.
  void clamp(MachineBuilder& code, std::span<const Reg> sums) override {
    if (!low_ && !high_) return;
    if (width_ == Width::Vector) return clampVectors(code, sums);
    if (favoursSize_ || sums.size() < 3) return clampByComparing(code, sums);
    const Label done = code.newLabel();
    code.rarely(mayHoldNan(code, sums), [&] {
      clampByComparing(code, sums);
      code.jump(done);
    });
    for (const Reg sum : sums) {
      if (low_) code.assign(sum, atWidth(FmaxS, bytes_), sum, low_);
      if (high_) code.assign(sum, atWidth(FminS, bytes_), sum, high_);
    }
    code.bind(done);
  }

  std::unique_ptr<Arithmetic> forWinograd() const override { return std::make_unique<FloatArithmetic>(*this); }

 private:
  /// One multiply-add takes in three sums, and is a NaN if any of them is. Infinities may raise a false alarm.
  Condition mayHoldNan(MachineBuilder& code, std::span<const Reg> sums) const {
    // A few chains take turns, so that none waits for its last result.
    const size_t chains = std::min<size_t>(sums.size() / 3, 3);
    std::deque<Reg> probes(sums.begin(), sums.begin() + static_cast<ptrdiff_t>(chains));
    const auto takeIn = [&](Reg a, Reg b) {
      probes.push_back(code.op(atWidth(FmaddS, bytes_), a, b, probes.front()));
      probes.pop_front();
    };
    for (size_t index = chains; index < sums.size(); index += 2)
      takeIn(sums[index], sums[std::min(index + 1, sums.size() - 1)]);
    const Reg probe = chains == 1 ? probes[0] : code.op(atWidth(FmaddS, bytes_), probes[0], probes[1], probes.back());
    return {Beq, code.op(atWidth(FeqS, bytes_), probe, probe)};
  }

  void clampByComparing(MachineBuilder& code, std::span<const Reg> sums) const {
    const auto isLess = [&](Reg a, Reg b) { return Condition{Bne, code.op(atWidth(FltS, bytes_), a, b)}; };
    for (const Reg sum : sums) {
      if (low_) code.when(isLess(sum, low_), [&] { code.move(sum, low_); });
      if (high_) code.when(isLess(high_, sum), [&] { code.move(sum, high_); });
    }
  }

  /// A NaN that arithmetic gives is positive on RISC-V, so integer instructions on the bits can raise a sum to a bound
  /// and keep the NaN. They need no mask, for which a full tile has no register. An upper bound is a lower one of the
  /// negated sum.
  void clampVectors(MachineBuilder& code, std::span<const Reg> sums) const {
    const auto raise = [&](Reg sum, Reg bits, double bound) { code.assign(sum, bound >= 0 ? Vmax : Vminu, sum, bits); };
    const Reg zero = high_ ? code.op(atWidth(FcvtSW, bytes_), kZero) : Reg{};
    for (const Reg sum : sums) {
      if (low_) raise(sum, low_, contraction_.low);
      if (!high_) continue;
      code.assign(sum, Vfrsub, sum, zero);
      raise(sum, high_, -contraction_.high);
      code.assign(sum, Vfrsub, sum, zero);
    }
  }

  void appendReal(Bytes& packed, double value) const {
    if (bytes_ == 4) {
      append(packed, static_cast<float>(value));
    } else {
      append(packed, value);
    }
  }

  const ir::Contraction& contraction_;
  Width width_;
  bool favoursSize_;
  int bytes_;
  std::shared_ptr<WeightCodec> weights_;
  Reg header_;
  Reg low_;
  Reg high_;
};

class FloatLowering final : public FormatLowering {
 public:
  FloatLowering(const Isa& isa, Goal goal) : isa_(isa), goal_(goal), functions_(isa.floatBytes() > 0) {}

  ir::Nest lower(const ir::Nest& nest, const ir::Value& /*result*/) override {
    ir::Rewriter expand([this](const ir::Expr& node) { return functions_.expand(node); });
    return rewritten(nest, expand);
  }

  std::unique_ptr<Arithmetic> arithmeticFor(const ir::Contraction& contraction, const ir::Value& result,
                                            Width widest) override {
    if (!isFloat(result.type()) || bytesOf(result.type()) > isa_.floatBytes()) return nullptr;
    // Vectors take a clamp's bounds from integer registers.
    const bool takesVectors = isa_.hasVectorsOf(bytesOf(result.type()), true) &&
                              (!contraction.clamps() || bytesOf(result.type()) <= isa_.wordBytes());
    return std::make_unique<FloatArithmetic>(contraction, isa_, takesVectors ? widest : Width::Scalar, goal_);
  }

 private:
  const Isa& isa_;
  Goal goal_;
  FloatMath functions_;
};

}  // namespace

NumberFormat float32Format() {
  return {.name = "f32",
          .start = [](Module& module, const ir::Function& /*function*/, Goal goal) -> std::unique_ptr<FormatLowering> {
            return std::make_unique<FloatLowering>(module.isa(), goal);
          }};
}

}  // namespace onnx2rv::backend
