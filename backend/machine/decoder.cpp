#include "backend/machine/decoder.h"

#include "backend/machine/fields.h"

namespace onnx2rv::backend {
namespace {

using enum Opcode;

constexpr uint32_t kMajorOfFloats = 0x53;
constexpr uint32_t kMajorOfVectors = 0x57;

Reg registerOf(Bank bank, uint32_t number) { return Reg::physical(bank, static_cast<int>(number)); }

/// Reads operands out of a word, and remembers which bits they took. The rest must be the row's encoding.
class OperandReader {
 public:
  OperandReader(uint32_t word, const OpcodeFacts& row) : word_(word), row_(row) {}

  BareInstruction read() {
    const Opcode opcode = row_.opcode;
    switch (row_.form) {
      case Form::Upper: return skip(~kMajor), BareInstruction{opcode, result()};
      case Form::Immediate: return skip(immediateField()), BareInstruction{opcode, result(), {base()}};
      case Form::Load: return skip(kTop12), BareInstruction{opcode, result(), {base()}};
      case Form::Store:
      case Form::Branch: return skip(kTop12 | kRd), BareInstruction{opcode, {}, {base(), take(kRs2, row_.resultBank)}};
      // The table has these without a link, and with ra as the only target.
      case Form::Jump: return skip(~kMajor), BareInstruction{opcode, result()};
      case Form::Return: return skip(kTop12), BareInstruction{opcode, result(), {base()}};
      // Two instructions, which come one by one.
      case Form::Call:
      case Form::Address: return skip(~kMajor), BareInstruction{Lui, result()};
      case Form::Fence: return {opcode};
      case Form::Nullary: return {opcode, result()};
      case Form::Unary:
      case Form::Truncate: return {opcode, result(), {onlySource()}};
      case Form::Binary:
        if (row_.isVector()) return {opcode, result(), {vector(kRs2), vector(kRs1)}};
        return {opcode, result(), {scalar(kRs1), scalar(kRs2)}};
      case Form::Ternary: return {opcode, result(), {scalar(kRs1), scalar(kRs2), scalar(kRs3)}};
      case Form::VectorBinary: return {opcode, result(), {vector(kRs2), operand()}};
      case Form::VectorAccumulate: return {opcode, result(), {vector(kRs2), operand(), result()}};
      case Form::VectorMerge: return {opcode, result(), {vector(kRs2), operand(), registerOf(Bank::Vector, 0)}};
      case Form::VectorSplat: return {opcode, result(), {operand()}};
      case Form::VectorLoad: return {opcode, result(), {base(), spacing()}};
      case Form::VectorStore: return {opcode, {}, {base(), vector(kRd), spacing()}};
      case Form::VectorSetting: return setting();
    }
    return {opcode};
  }

  bool matched() const { return ((word_ ^ row_.encoding) & ~taken_) == 0; }

 private:
  uint32_t skip(uint32_t field) {
    taken_ |= field;
    return fieldOf(word_, field);
  }
  Reg take(uint32_t field, Bank bank) { return registerOf(bank, skip(field)); }
  Reg result() { return take(kRd, row_.resultBank); }
  Reg base() { return take(kRs1, Bank::Integer); }
  Reg vector(uint32_t field) { return take(field, Bank::Vector); }

  /// A shift keeps the upper bits for telling its kind.
  uint32_t immediateField() const { return (fieldOf(row_.encoding, kFunct3) & 3) == 1 ? 63U << 20 : kTop12; }

  Reg scalar(uint32_t field) {
    const bool fused = row_.form == Form::Ternary;
    if (!fused && (row_.encoding & kMajor) != kMajorOfFloats) return take(field, Bank::Integer);
    const uint32_t operation = fieldOf(row_.encoding, kRs3);
    const bool rounds = fused || (operation & 0b00100) == 0;
    const bool fromInteger = !fused && (operation & 0b11011) == 0b11010;
    if (rounds) skip(kFunct3);
    return take(field, fromInteger ? Bank::Integer : Bank::Float);
  }

  Reg onlySource() {
    if (!row_.isVector()) return scalar(kRs1);
    return fieldOf(row_.encoding, kFunct3) >= 4 ? operand() : vector(kRs2);
  }

  /// Its kind is in funct3: the row's own for a vector, 4 more for a scalar, and 3 for an immediate.
  Reg operand() {
    const uint32_t kind = fieldOf(word_, kFunct3);
    if (kind == 3) {
      if (row_.immediates != Short::None) skip(kFunct3 | kRs1);
      return {};
    }
    if (row_.form != Form::Unary) skip(4U << 12);
    return take(kRs1, kind < 4 ? Bank::Vector : kind == 5 ? Bank::Float : Bank::Integer);
  }

  /// A stride, or a vector of offsets.
  Reg spacing() {
    const uint32_t mode = fieldOf(row_.encoding, 3U << 26);
    return mode == 0 ? Reg{} : take(kRs2, mode == 2 ? Bank::Integer : Bank::Vector);
  }

  BareInstruction setting() {
    const int64_t type = skip(kVectorType);
    if (row_.opcode == Vsetvli) return {Vsetvli, result(), {base()}, type};
    return {Vsetivli, result(), {}, skip(kRs1) << 8 | type};
  }

  uint32_t word_;
  const OpcodeFacts& row_;
  uint32_t taken_ = 0;
};

Opcode standInFor(uint32_t word) {
  switch (word & kMajor) {
    case 0x03:             // lwu
    case 0x2f: return Lw;  // atomics
    case 0x33: return fieldOf(word, 0x7fU << 25) == 1 ? Mulh : Add;
    case 0x43:
    case 0x47:
    case 0x4b:
    case 0x4f: return FmaddS;           // with other signs
    case kMajorOfFloats: return FmvXW;  // fclass
    case kMajorOfVectors: return Vadd;
    default: return Addi;  // other fences, and the control registers
  }
}

BareInstruction decodeWord(uint32_t word) {
  for (const OpcodeFacts& row : allOpcodes()) {
    if (((row.encoding ^ word) & kMajor) != 0) continue;
    OperandReader reader(word, row);
    const BareInstruction instruction = reader.read();
    if (reader.matched()) return instruction;
  }
  return OperandReader(word, factsOf(standInFor(word))).read();
}

BareInstruction decodeCompressed(uint32_t half, bool wide) {
  const auto integer = [](uint32_t number) { return registerOf(Bank::Integer, number); };
  const uint32_t kind = half >> 13;
  const Reg high = integer(half >> 7 & 31);
  const Reg low = integer(half >> 2 & 31);
  // Three bits name x8 to x15.
  const Reg shortHigh = integer(8 + (half >> 7 & 7));
  const Reg shortLow = integer(8 + (half >> 2 & 7));
  const bool bit12 = (half >> 12 & 1) != 0;

  const auto access = [&](Reg base, Reg value) -> BareInstruction {
    const Bank bank = (kind & 3) == 1 || ((kind & 3) == 3 && !wide) ? Bank::Float : Bank::Integer;
    const int bytes = (kind & 3) == 1 || ((kind & 3) == 3 && wide) ? 8 : 4;
    if (kind < 4) return {loadOpcode(bank, bytes), registerOf(bank, value.id), {base}};
    return {storeOpcode(bank, bytes), {}, {base, registerOf(bank, value.id)}};
  };
  if ((half & 3) == 0)
    return kind == 0 ? BareInstruction{Addi, shortLow, {kStackPointer}} : access(shortHigh, shortLow);
  if ((half & 3) == 2) {
    if (kind == 0) return {Slli, high, {high}};
    if (kind != 4) return access(kStackPointer, kind < 4 ? high : low);
    if (low == kZero) return {Return, integer(bit12 ? 1 : 0), {high}};
    return {Add, high, {bit12 ? high : kZero, low}};
  }
  switch (kind) {
    case 0: return {Addi, high, {high}};
    case 1: return wide ? BareInstruction{Addiw, high, {high}} : BareInstruction{Jump, integer(1)};
    case 2: return {Addi, high, {kZero}};
    case 3: return high == kStackPointer ? BareInstruction{Addi, high, {high}} : BareInstruction{Lui, high};
    case 4:
      if (const uint32_t group = half >> 10 & 3; group < 3)
        return {std::array{Srli, Srai, Andi}[group], shortHigh, {shortHigh}};
      return {(bit12 ? std::array{Subw, Addw, Addw, Addw} : std::array{Sub, Xor, Or, And})[half >> 5 & 3],
              shortHigh,
              {shortHigh, shortLow}};
    case 5: return {Jump, kZero};
    default: return {kind == 6 ? Beq : Bne, {}, {shortHigh, kZero}};
  }
}

}  // namespace

std::vector<BareInstruction> decode(std::span<const std::byte> code, const Isa& isa) {
  const auto halfAt = [&](size_t offset) {
    if (offset + 2 > code.size()) return 0U;
    return std::to_integer<uint32_t>(code[offset]) | std::to_integer<uint32_t>(code[offset + 1]) << 8;
  };
  std::vector<BareInstruction> instructions;
  for (size_t offset = 0; offset < code.size();) {
    const uint32_t half = halfAt(offset);
    const bool compressed = (half & 3) != 3;
    instructions.push_back(compressed ? decodeCompressed(half, isa.xlen() == 64)
                                      : decodeWord(half | halfAt(offset + 2) << 16));
    offset += compressed ? 2 : 4;
  }
  return instructions;
}

}  // namespace onnx2rv::backend
