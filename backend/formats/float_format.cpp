// Floats as they are: IEEE 754, in hardware where the ISA has it.
#include "backend/formats/float_math.h"
#include "backend/formats/number_format.h"

namespace onnx2rv::backend {
namespace {

using enum Opcode;

class FloatArithmetic final : public Arithmetic {
 public:
  FloatArithmetic(const ir::Contraction& contraction, Width width)
      : contraction_(contraction), width_(width), bytes_(bytesOf(contraction.input.type())) {
    if (contraction.weights.isConstant()) weights_ = contraction.weights.constant();
  }

  Traits traits() const override {
    return {.bank = Bank::Float,
            .inputBytes = bytes_,
            .stagedBytes = bytes_,
            .weightBytes = bytes_,
            .outputBytes = bytes_,
            .headerBytes = 2 * bytes_,
            .channelBytes = bytes_,
            .temporaries = 0,
            .productCost = 1,
            .inputCost = 0,
            .weightCost = 0,
            .outputCost = 2,
            .width = width_,
            .sumBytes = bytes_,
            .factorBytes = bytes_};
  }

  Bytes packParameters() const override {
    Bytes packed;
    appendReal(packed, contraction_.low);
    appendReal(packed, contraction_.high);
    for (int64_t channel = 0; channel < contraction_.outputs(); ++channel) {
      appendReal(packed, contraction_.bias ? contraction_.bias.constant().real(channel) : 0);
    }
    return packed;
  }

  void packWeight(PackedWeights& packed, int64_t index, bool odd) const override {
    packTransformed(packed, weights_->real(index), odd);
  }

  void begin(MachineBuilder& code, const ContractionPointers& pointers) override {
    header_ = code.copy(pointers.parameters);
  }

  void beginOutputs(MachineBuilder& code) override {
    if (!std::isinf(contraction_.low)) low_ = loadStaged(code, {header_});
    if (!std::isinf(contraction_.high)) high_ = loadStaged(code, {header_, bytes_});
  }

  Reg padding(MachineBuilder& code) override { return code.op(atWidth(FcvtSW, bytes_), kZero); }
  Reg loadStart(MachineBuilder& code, const Address& channel) override { return loadStaged(code, channel); }

  void multiplyAdd(MachineBuilder& code, Reg sum, Reg from, Reg input, Reg weight, bool /*odd*/) override {
    code.assign(sum, atWidth(FmaddS, bytes_), input, weight, from);
  }

  void addResidual(MachineBuilder& code, Reg sum, const Address& residual) override {
    code.assign(sum, atWidth(FaddS, bytes_), sum, loadStaged(code, residual));
  }

  void clamp(MachineBuilder& code, Reg sum) override {
    if (low_) code.assign(sum, atWidth(FmaxS, bytes_), sum, low_);
    if (high_) code.assign(sum, atWidth(FminS, bytes_), sum, high_);
  }

  std::unique_ptr<Arithmetic> forWinograd() const override { return std::make_unique<FloatArithmetic>(*this); }
  void packTransformed(PackedWeights& packed, double weight, bool /*odd*/) const override {
    bytes_ == 4 ? packed.append(static_cast<float>(weight)) : packed.append(weight);
  }

 private:
  void appendReal(Bytes& packed, double value) const {
    bytes_ == 4 ? append(packed, static_cast<float>(value)) : append(packed, value);
  }

  const ir::Contraction& contraction_;
  Width width_;
  int bytes_;
  std::optional<ir::Tensor> weights_;
  Reg header_;
  Reg low_;
  Reg high_;
};

class FloatFormat final : public NumberFormat {
 public:
  explicit FloatFormat(const Isa& isa) : isa_(isa) {}

  ir::ElementType storageOf(ir::ElementType type) const override { return type; }

  ir::Nest lower(const ir::Nest& nest, const ir::Value& /*result*/) override {
    ir::Rewriter expand(expandFloatFunction);
    return rewritten(nest, expand);
  }

  std::unique_ptr<Arithmetic> arithmeticFor(const ir::Contraction& contraction, const ir::Value& result,
                                            Width widest) override {
    if (!isFloat(result.type()) || bytesOf(result.type()) > isa_.floatBytes()) return nullptr;
    return std::make_unique<FloatArithmetic>(contraction,
                                             isa_.hasVectorsOf(bytesOf(result.type()), true) ? widest : Width::Scalar);
  }

 private:
  const Isa& isa_;
};

}  // namespace

std::unique_ptr<NumberFormat> makeFloatFormat(Module& module) { return std::make_unique<FloatFormat>(module.isa()); }

}  // namespace onnx2rv::backend
