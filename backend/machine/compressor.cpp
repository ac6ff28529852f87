// The C extension: the same instructions in 16 bits, for the most common registers and immediates.
#include "backend/machine/encoder.h"
#include "backend/machine/fields.h"

namespace onnx2rv::backend {
namespace {

using enum Opcode;
using Half = std::optional<uint32_t>;

/// The two lowest bits and the three highest.
constexpr uint32_t formatOf(uint32_t quadrant, uint32_t kind) { return kind << 13 | quadrant; }

/// Three bits name x8 to x15, or f8 to f15.
bool isPopular(Reg reg) { return reg.id % 32 / 8 == 1; }
uint32_t popularAt(Reg reg, int bit) { return movedBits(reg.id, 2, 0, bit); }
uint32_t anyAt(Reg reg, int bit) { return movedBits(reg.id, 4, 0, bit); }
uint32_t sixBits(int64_t value) { return movedBits(value, 5, 5, 12) | movedBits(value, 4, 0, 2); }

/// Whether an unsigned field of `bits` bits, which counts in steps of `step`, can hold the value.
bool fitsScaled(int64_t value, int bits, int step) {
  return value >= 0 && value % step == 0 && value / step < 1 << bits;
}

Half compressedMove(Reg to, Reg from) {
  if (to == kZero || from == kZero) return {};
  return formatOf(2, 4) | anyAt(to, 7) | anyAt(from, 2);
}

Half compressedAddi(Reg result, Reg source, int64_t value) {
  if (result == kZero) return {};
  if (source == kZero && fitsSigned(value, 6)) return formatOf(1, 2) | anyAt(result, 7) | sixBits(value);
  if (value == 0) return compressedMove(result, source);
  if (result == source && fitsSigned(value, 6)) return formatOf(1, 0) | anyAt(result, 7) | sixBits(value);
  if (source != kStackPointer) return {};
  if (isPopular(result) && fitsScaled(value, 8, 4)) {
    return formatOf(0, 0) | popularAt(result, 2) | movedBits(value, 5, 4, 11) | movedBits(value, 9, 6, 7) |
           movedBits(value, 2, 2, 6) | movedBits(value, 3, 3, 5);
  }
  if (result != kStackPointer || value % 16 != 0 || !fitsSigned(value, 10)) return {};
  return formatOf(1, 3) | anyAt(result, 7) | movedBits(value, 9, 9, 12) | movedBits(value, 4, 4, 6) |
         movedBits(value, 6, 6, 5) | movedBits(value, 8, 7, 3) | movedBits(value, 5, 5, 2);
}

Half compressedAdd(Reg result, Reg a, Reg b) {
  const Reg other = result == a ? b : a;
  if (result != kZero && (result == a || result == b) && other != kZero)
    return formatOf(2, 4) | 1U << 12 | anyAt(result, 7) | anyAt(other, 2);
  return a == kZero ? compressedMove(result, b) : Half();
}

/// `operation` counts c.sub, c.xor, c.or, c.and, c.subw and c.addw.
Half compressedArithmetic(int operation, Reg result, Reg a, Reg b, bool commutes) {
  if (commutes && result != a) std::swap(a, b);
  if (result != a || !isPopular(a) || !isPopular(b)) return {};
  return formatOf(1, 4) | 3U << 10 | movedBits(operation, 2, 2, 12) | movedBits(operation, 1, 0, 5) | popularAt(a, 7) |
         popularAt(b, 2);
}

/// `kind` is that of the load, and the store's is 4 more.
Half compressedAccess(uint32_t kind, const BareInstruction& instruction) {
  const bool stores = instruction.form() == Form::Store;
  const Reg base = instruction.sources[0];
  const Reg data = stores ? instruction.sources[1] : instruction.result;
  const int64_t offset = instruction.immediate;
  const int bytes = bytesMovedBy(instruction.opcode);
  // The offset's bits from `wrap` upwards take the places of its lowest ones, which are zeros.
  const auto rotated = [&](int wrap) { return (offset & ((1 << wrap) - 1)) | offset >> wrap; };
  if (stores) kind += 4;
  if (base == kStackPointer && fitsScaled(offset, 6, bytes)) {
    if (stores) return formatOf(2, kind) | anyAt(data, 2) | movedBits(rotated(6), 5, 0, 7);
    return data == kZero ? Half() : formatOf(2, kind) | anyAt(data, 7) | sixBits(rotated(6));
  }
  if (!isPopular(base) || !isPopular(data) || !fitsScaled(offset, 5, bytes)) return {};
  return formatOf(0, kind) | popularAt(base, 7) | popularAt(data, 2) | movedBits(offset, 5, 3, 10) |
         (bytes == 8 ? movedBits(offset, 7, 6, 5) : movedBits(offset, 2, 2, 6) | movedBits(offset, 6, 6, 5));
}

Half compressedBranch(uint32_t kind, Reg a, Reg b, int64_t distance) {
  if (!isPopular(a) || b != kZero || !fitsSigned(distance, 9)) return {};
  return formatOf(1, kind) | popularAt(a, 7) | movedBits(distance, 8, 8, 12) | movedBits(distance, 4, 3, 10) |
         movedBits(distance, 7, 6, 5) | movedBits(distance, 2, 1, 3) | movedBits(distance, 5, 5, 2);
}

Half compressedJump(int64_t distance) {
  if (!fitsSigned(distance, 12)) return {};
  return formatOf(1, 5) | movedBits(distance, 11, 11, 12) | movedBits(distance, 4, 4, 11) |
         movedBits(distance, 9, 8, 9) | movedBits(distance, 10, 10, 8) | movedBits(distance, 6, 6, 7) |
         movedBits(distance, 7, 7, 6) | movedBits(distance, 3, 1, 3) | movedBits(distance, 5, 5, 2);
}

}  // namespace

bool mustStayLong(Opcode opcode, const Isa& isa) {
  if (opcode == Flw || opcode == Fsw) return isa.xlen() == 32 && !isa.has("zcf");
  return (opcode == Fld || opcode == Fsd) && !isa.has("zcd");
}

std::optional<uint16_t> compress(const BareInstruction& instruction, int xlen) {
  const Reg result = instruction.result;
  const Reg a = instruction.sources[0];
  const Reg b = instruction.sources[1];
  const int64_t value = instruction.immediate;
  const auto inPlace = [&](uint32_t format, bool fits) {
    return fits && result == a && a != kZero ? format | anyAt(a, 7) | sixBits(value) : Half();
  };
  const auto inPopularPlace = [&](uint32_t operation, bool fits) {
    return fits && result == a && isPopular(a) ? formatOf(1, 4) | operation << 10 | popularAt(a, 7) | sixBits(value)
                                               : Half();
  };
  switch (instruction.opcode) {
    case Lui:
      if (result == kZero || result == kStackPointer || value == 0 || (value >= 32 && value < 0xfffe0)) return {};
      return formatOf(1, 3) | anyAt(result, 7) | sixBits(value);
    case Addi: return compressedAddi(result, a, value);
    case Addiw: return inPlace(formatOf(1, 1), fitsSigned(value, 6));
    case Slli: return inPlace(formatOf(2, 0), value != 0);
    case Srli: return inPopularPlace(0, value != 0);
    case Srai: return inPopularPlace(1, value != 0);
    case Andi: return inPopularPlace(2, fitsSigned(value, 6));
    case Add: return compressedAdd(result, a, b);
    case Sub: return compressedArithmetic(0, result, a, b, false);
    case Xor: return compressedArithmetic(1, result, a, b, true);
    case Or: return compressedArithmetic(2, result, a, b, true);
    case And: return compressedArithmetic(3, result, a, b, true);
    case Subw: return compressedArithmetic(4, result, a, b, false);
    case Addw: return compressedArithmetic(5, result, a, b, true);
    case Fld:
    case Fsd: return compressedAccess(1, instruction);
    case Lw:
    case Sw: return compressedAccess(2, instruction);
    case Ld:
    case Sd: return compressedAccess(3, instruction);
    case Flw:
    case Fsw: return xlen == 32 ? compressedAccess(3, instruction) : Half();
    case Beq: return compressedBranch(6, a, b, value);
    case Bne: return compressedBranch(7, a, b, value);
    case Jump: return compressedJump(value);
    case Return: return formatOf(2, 4) | anyAt(kReturnAddress, 7);
    default: return {};
  }
}

}  // namespace onnx2rv::backend
