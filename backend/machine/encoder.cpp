#include "backend/machine/encoder.h"

#include "backend/machine/fields.h"
#include "support/error.h"

namespace onnx2rv::backend {
namespace {

/// Zeros where there is no register.
uint32_t registerIn(Reg reg, uint32_t field) { return reg ? inField(reg.id, field) : 0; }

/// The row has the kind for a vector in funct3. A scalar's is 4 more, and an immediate's is 3.
uint32_t vectorOperand(Reg operand, int64_t immediate) {
  if (!operand) return inField(3, kFunct3) | inField(immediate, kRs1);
  return inField(operand.isVector() ? 0 : 4, kFunct3) | registerIn(operand, kRs1);
}

uint32_t operandBitsOf(const BareInstruction& instruction) {
  const auto& [a, b, c] = instruction.sources;
  const int64_t value = instruction.immediate;
  const uint32_t result = registerIn(instruction.result, kRd);
  const uint32_t sources = registerIn(a, kRs1) | registerIn(b, kRs2);
  switch (instruction.form()) {
    case Form::Upper: return result | movedBits(value, 19, 0, 12);
    case Form::Immediate:
    case Form::Load: return result | registerIn(a, kRs1) | inField(value, kTop12);
    case Form::Unary:
    case Form::Truncate: return result | registerIn(a, a.isVector() ? kRs2 : kRs1);
    case Form::Binary: return result | (a.isVector() ? registerIn(a, kRs2) | registerIn(b, kRs1) : sources);
    case Form::Ternary: return result | sources | registerIn(c, kRs3);
    case Form::Store: return sources | movedBits(value, 11, 5, 25) | movedBits(value, 4, 0, 7);
    case Form::Branch:
      return sources | movedBits(value, 12, 12, 31) | movedBits(value, 10, 5, 25) | movedBits(value, 4, 1, 8) |
             movedBits(value, 11, 11, 7);
    case Form::Jump:
      return movedBits(value, 20, 20, 31) | movedBits(value, 10, 1, 21) | movedBits(value, 11, 11, 20) |
             movedBits(value, 19, 12, 12);
    case Form::Return:
    case Form::Fence: return 0;
    case Form::Call: return registerIn(kReturnAddress, kRd);
    case Form::Address:
    case Form::Nullary: return result;
    case Form::VectorBinary:
    case Form::VectorAccumulate:
    case Form::VectorMerge: return result | registerIn(a, kRs2) | vectorOperand(b, value);
    case Form::VectorSplat: return result | vectorOperand(a, value);
    case Form::VectorLoad: return result | sources;
    case Form::VectorStore: return registerIn(b, kRd) | registerIn(a, kRs1) | registerIn(c, kRs2);
    case Form::VectorSetting:
      return result | inField(value, kVectorType) | inField(a ? a.id : VectorSetting::unpack(value).length, kRs1);
  }
  bug("unknown instruction form");
}

}  // namespace

uint32_t encode(const BareInstruction& instruction) {
  return factsOf(instruction.opcode).encoding | operandBitsOf(instruction);
}

}  // namespace onnx2rv::backend
