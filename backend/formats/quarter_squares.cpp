#include "backend/formats/quarter_squares.h"

#include "backend/formats/arithmetic.h"

namespace onnx2rv::backend {
namespace {

using enum Opcode;

class DoubledWeights final : public WeightCodec {
 public:
  explicit DoubledWeights(std::shared_ptr<WeightCodec> plain) : plain_(std::move(plain)) {}

  int bytes() const override { return plain_->bytes(); }
  bool sharesBytes() const override { return plain_->sharesBytes(); }
  Work decoding() const override { return plain_->decoding() + Work::of(InstructionClass::Alu); }
  ir::Tensor elementsOf(const ir::Value& weights) const override { return plain_->elementsOf(weights); }
  void pack(PackedWeights& packed, double weight, bool odd) const override { plain_->pack(packed, weight, odd); }
  Reg load(MachineBuilder& code, const Address& address, bool odd) const override {
    return code.op(Slli, plain_->load(code, address, odd), 1);
  }

 private:
  std::shared_ptr<WeightCodec> plain_;
};

}  // namespace

std::optional<QuarterSquares> QuarterSquares::reaching(int64_t reach) {
  // With only two sizes of table, a model's layers mostly share one. The second serves weights with a zero point.
  for (const int64_t size : {255 + 128, 255 + 255}) {
    if (reach <= size) return QuarterSquares(size);
  }
  return std::nullopt;
}

std::shared_ptr<WeightCodec> QuarterSquares::asDistances(std::shared_ptr<WeightCodec> weights) {
  return std::make_shared<DoubledWeights>(std::move(weights));
}

void QuarterSquares::begin(MachineBuilder& code, Module& module) {
  Bytes squares;
  for (int64_t root = -reach_; root <= reach_; ++root) append(squares, static_cast<uint16_t>(root * root / 4));
  table_ = code.addressOf(module.addConstant(SharedBytes::owning(std::move(squares)), "quarter squares"));
}

Reg QuarterSquares::placeOf(MachineBuilder& code, Reg input) const {
  return code.op(Add, table_, code.op(Slli, input, 1));
}

void QuarterSquares::multiplyAdd(MachineBuilder& code, Reg sum, Reg from, Reg place, Reg distance) const {
  const Reg ofSum = code.load(Lhu, {code.op(Add, place, distance), 2 * reach_});
  const Reg ofDifference = code.load(Lhu, {code.op(Sub, place, distance), 2 * reach_});
  code.assign(sum, Add, from, ofSum);
  code.assign(sum, Sub, sum, ofDifference);
}

}  // namespace onnx2rv::backend
