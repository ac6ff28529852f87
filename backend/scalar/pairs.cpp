// 64-bit integers in two registers of RV32.
#include "backend/scalar/scalar.h"
#include "support/error.h"

namespace onnx2rv::backend {

using ir::ElementType;
using ir::Op;
using enum Opcode;

namespace {

/// Half of a pair is often known to be zero, and then needs no instruction.
Reg bitwiseOf(MachineBuilder& code, Opcode opcode, Reg a, Reg b) {
  if (a != kZero && b != kZero) return code.op(opcode, a, b);
  if (opcode == And) return kZero;
  return a == kZero ? b : a;
}

}  // namespace

Scalar ScalarEmitter::applyPair(Op op, const Scalar& a, const Scalar& b) {
  const auto bitwise = [&](Opcode opcode) {
    return Scalar{a.type, bitwiseOf(code_, opcode, a.low, b.low), bitwiseOf(code_, opcode, a.high, b.high)};
  };
  switch (op) {
    case Op::Add: {
      const Reg low = code_.op(Add, a.low, b.low);
      const Reg high = b.high == kZero ? a.high : a.high == kZero ? b.high : code_.op(Add, a.high, b.high);
      return {a.type, low, code_.op(Add, high, code_.op(Sltu, low, b.low))};
    }
    case Op::Subtract: {
      const Reg borrow = code_.op(Sltu, a.low, b.low);
      return {a.type, code_.op(Sub, a.low, b.low), code_.op(Sub, code_.op(Sub, a.high, b.high), borrow)};
    }
    case Op::And: return bitwise(And);
    case Op::Or: return bitwise(Or);
    case Op::Xor: return bitwise(Xor);
    case Op::Multiply: return multiplyPair(a, b);
    case Op::Divide:
      if (a.type == ElementType::UInt64 && isNormalized(b.range) && isa_.has("m")) return dividePair(a, b.low);
      return call(Library::Libgcc, isUnsigned(a.type) ? "__udivdi3" : "__divdi3", a.type, std::array{a, b});
    case Op::Remainder:
      return call(Library::Libgcc, isUnsigned(a.type) ? "__umoddi3" : "__moddi3", a.type, std::array{a, b});
    case Op::ShiftLeft:
    case Op::ShiftRight:
      return b.range.low == b.range.high ? shiftPair(op, a, static_cast<int>(b.range.low & 63))
                                         : shiftPair(op, a, b.low);
    default: bug("the operation has no form for register pairs");
  }
}

Scalar ScalarEmitter::multiplyPair(const Scalar& a, const Scalar& b) {
  if (!isa_.canMultiply()) return call(Library::Libgcc, "__muldi3", a.type, std::array{a, b});
  if (a.range.fits(ElementType::Int32) && b.range.fits(ElementType::Int32)) {
    const Reg high = code_.op(Mulh, a.low, b.low);
    return {a.type, code_.op(Mul, a.low, b.low), high};
  }
  Reg high = code_.op(Mulhu, a.low, b.low);
  const Reg low = code_.op(Mul, a.low, b.low);
  if (!a.range.fits(ElementType::UInt32)) high = code_.op(Add, high, code_.op(Mul, a.high, b.low));
  if (!b.range.fits(ElementType::UInt32)) high = code_.op(Add, high, code_.op(Mul, a.low, b.high));
  return {a.type, low, high};
}

/// Long division in digits of 16 bits. The divisor's first digit gives a guess that is at most two too large.
Scalar ScalarEmitter::dividePair(const Scalar& dividend, Reg divisor) {
  const Reg high = code_.op(Xori, code_.op(Sltu, dividend.high, divisor), 1);
  const Reg rest = code_.op(Sub, dividend.high, code_.op(Mul, high, divisor));
  const Reg firstDigit = code_.op(Srli, divisor, 16);
  const Reg secondDigit = code_.op(Srli, code_.op(Slli, divisor, 16), 16);
  const auto nextDigit = [&](Reg broughtDown) {
    const Reg digit = code_.op(Divu, rest, firstDigit);
    const Reg owed = code_.op(Mul, digit, secondDigit);
    const Reg left = code_.op(Sub, rest, code_.op(Mul, digit, firstDigit));
    code_.assign(rest, Or, code_.op(Slli, left, 16), broughtDown);
    const auto correct = [&] {
      code_.advance(digit, -1);
      code_.assign(rest, Add, rest, divisor);
    };
    code_.when({Bltu, rest, owed}, [&] {
      correct();
      // A sum that has wrapped is large enough.
      code_.when({Bgeu, rest, divisor}, [&] { code_.when({Bltu, rest, owed}, correct); });
    });
    code_.assign(rest, Sub, rest, owed);
    return digit;
  };
  const Reg upper = code_.op(Slli, nextDigit(code_.op(Srli, dividend.low, 16)), 16);
  const Reg lower = nextDigit(code_.op(Srli, code_.op(Slli, dividend.low, 16), 16));
  return {dividend.type, code_.op(Or, upper, lower), high};
}

Scalar ScalarEmitter::shiftPair(Op op, const Scalar& value, int amount) {
  const auto shifted = [&](Opcode opcode, Reg reg, int by) {
    return by == 0 || reg == kZero ? reg : code_.op(opcode, reg, by);
  };
  if (amount == 0) return value;
  if (op == Op::ShiftLeft) {
    if (amount >= 32) return {value.type, kZero, shifted(Slli, value.low, amount - 32)};
    const Reg carried = shifted(Srli, value.low, 32 - amount);
    return {value.type, shifted(Slli, value.low, amount),
            bitwiseOf(code_, Or, shifted(Slli, value.high, amount), carried)};
  }
  const Opcode down = isUnsigned(value.type) ? Srli : Srai;
  if (amount >= 32) {
    return {value.type, shifted(down, value.high, amount - 32), down == Srli ? kZero : shifted(Srai, value.high, 31)};
  }
  const Reg carried = shifted(Slli, value.high, 32 - amount);
  return {value.type, bitwiseOf(code_, Or, shifted(Srli, value.low, amount), carried),
          shifted(down, value.high, amount)};
}

Scalar ScalarEmitter::shiftPair(Op op, const Scalar& value, Reg amount) {
  // A whole word first, if the amount has one; the instructions then take the amount modulo 32.
  const Scalar start = copy(value);
  code_.when({Bne, code_.op(Andi, amount, 32)}, [&] { move(start, shiftPair(op, value, 32)); });
  // The bits that cross move by 32 - amount, in two steps because a shift by 32 would be none.
  const Reg complement = code_.op(Xori, amount, 31);
  if (op == Op::ShiftLeft) {
    const Reg carried = code_.op(Srl, code_.op(Srli, start.low, 1), complement);
    return {value.type, code_.op(Sll, start.low, amount), code_.op(Or, code_.op(Sll, start.high, amount), carried)};
  }
  const Reg carried = code_.op(Sll, code_.op(Slli, start.high, 1), complement);
  const Reg low = code_.op(Or, code_.op(Srl, start.low, amount), carried);
  return {value.type, low, code_.op(isUnsigned(value.type) ? Srl : Sra, start.high, amount)};
}

Condition ScalarEmitter::comparePair(Op op, const Scalar& a, const Scalar& b) {
  if (op == Op::Equal) return {Beq, code_.op(Or, code_.op(Xor, a.low, b.low), code_.op(Xor, a.high, b.high))};
  if (!isUnsigned(a.type) && b.low == kZero && b.high == kZero) return {Blt, a.high};
  const Reg less = code_.op(isUnsigned(a.type) ? Sltu : Slt, a.high, b.high);
  code_.when({Beq, a.high, b.high}, [&] { code_.assign(less, Sltu, a.low, b.low); });
  return {Bne, less};
}

}  // namespace onnx2rv::backend
