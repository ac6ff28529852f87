#include "backend/formats/weight_codecs.h"

namespace onnx2rv::backend {

void FloatWeights::pack(PackedWeights& packed, double weight, bool /*odd*/) const {
  if (bytes_ == 4) {
    packed.append(static_cast<float>(weight));
  } else {
    packed.append(weight);
  }
}

Reg FloatWeights::load(MachineBuilder& code, const Address& address, bool /*odd*/) const {
  return code.load(loadOpcode(Bank::Float, bytes_), address);
}

void FixedPointWeights::pack(PackedWeights& packed, double weight, bool odd) const {
  packed.append(static_cast<int32_t>(std::lround(weight * scale_) * (odd && negatesOdd_ ? -1 : 1)));
}

Reg FixedPointWeights::load(MachineBuilder& code, const Address& address, bool /*odd*/) const {
  return code.load(Opcode::Lw, address);
}

void IntegerWeights::pack(PackedWeights& packed, double weight, bool /*odd*/) const {
  const auto bits = static_cast<int32_t>(factor_ * weight);
  if (bytes() == 1) {
    packed.append(static_cast<uint8_t>(bits));
  } else {
    packed.append(static_cast<uint16_t>(bits));
  }
}

Reg IntegerWeights::load(MachineBuilder& code, const Address& address, bool /*odd*/) const {
  return loadCentred(code, type_, address, zeroPoint_, laneBytes_);
}

void PackedIntegerWeights::pack(PackedWeights& packed, double weight, bool odd) const {
  const uint32_t bits = packing_.encode(weight);
  if (sharesBytes()) {
    packed.appendNibble(bits, odd);
  } else if (bytes() == 1) {
    packed.append(static_cast<uint8_t>(bits));
  } else {
    packed.append(static_cast<uint16_t>(bits));
  }
}

Reg PackedIntegerWeights::load(MachineBuilder& code, const Address& address, bool odd) const {
  const Reg loaded =
      loadCentred(code, bytes() == 1 ? ir::ElementType::Int8 : ir::ElementType::Int16, address, 0, laneBytes_);
  if (!sharesBytes()) return loaded;
  if (odd) return code.op(Opcode::Srai, loaded, 4);
  const int upperBits = (loaded.isVector() ? 8 * laneBytes_ : code.isa().xlen()) - 4;
  return code.op(Opcode::Srai, code.op(Opcode::Slli, loaded, upperBits), upperBits);
}

Reg loadCentred(MachineBuilder& code, ir::ElementType type, const Address& address, int64_t zeroPoint, int laneBytes) {
  Reg value = code.load(loadOpcode(Bank::Integer, bytesOf(type), isUnsigned(type)), address);
  if (value.isVector()) value = code.resized(value, laneBytes, isUnsigned(type));
  return zeroPoint == 0 ? value : code.plus(value, -zeroPoint);
}

}  // namespace onnx2rv::backend
