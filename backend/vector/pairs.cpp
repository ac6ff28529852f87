// 64-bit integers in two vectors of 32-bit elements.
#include "backend/vector/vector.h"
#include "support/error.h"

namespace onnx2rv::backend {

using ir::ElementType;
using ir::Interval;
using ir::Op;
using enum Opcode;

Scalar VectorEmitter::applyPair(Op operation, const Scalar& a, const Scalar& b) {
  const auto bitwise = [&](Opcode opcode) {
    const auto word = [&](Reg x, Reg y) {
      if (x != kZero && y != kZero) return op(opcode, x, y);
      return opcode == And ? kZero : x == kZero ? y : x;
    };
    return Scalar{a.type, word(a.low, b.low), word(a.high, b.high)};
  };
  // As in a merge, the copy of the mask is what is tied to v0.
  const auto withCarry = [&](Opcode opcode, Reg x, Reg y, Reg carry) {
    const Reg first = spread(x);
    return code_.op(opcode, first, y, code_.copy(carry));
  };
  switch (operation) {
    case Op::Add: {
      const Reg low = op(Add, a.low, b.low);
      const auto [first, second] = a.high.isVector() ? std::pair(a.high, b.high) : std::pair(b.high, a.high);
      return {a.type, low, withCarry(Vadc, first, second, less(low, b.low, true))};
    }
    case Op::Subtract: {
      const Reg high = withCarry(Vsbc, a.high, b.high, less(a.low, b.low, true));
      return {a.type, op(Sub, a.low, b.low), high};
    }
    case Op::And: return bitwise(And);
    case Op::Or: return bitwise(Or);
    case Op::Xor: return bitwise(Xor);
    case Op::Multiply: return multiplyPair(a, b);
    case Op::Divide: return dividePair(a, b.low);
    case Op::ShiftLeft:
    case Op::ShiftRight:
      return b.range.low == b.range.high ? shiftPair(operation, a, static_cast<int>(b.range.low & 63))
                                         : shiftPair(operation, a, b);
    default: bug("the operation has no form for pairs of vectors");
  }
}

Scalar VectorEmitter::multiplyPair(const Scalar& a, const Scalar& b) {
  const auto isSigned = [](const Scalar& x) { return x.range.fits(ElementType::Int32); };
  const auto isWord = [](const Scalar& x) { return x.range.fits(ElementType::UInt32); };
  Reg high;
  if (isSigned(a) && isSigned(b)) {
    high = op(Mulh, a.low, b.low);
  } else if (isSigned(a) && isWord(b)) {
    high = op(Vmulhsu, a.low, b.low);
  } else if (isWord(a) && isSigned(b)) {
    high = op(Vmulhsu, b.low, a.low);
  } else {
    high = op(Mulhu, a.low, b.low);
    if (!isWord(a)) high = op(Add, high, op(Mul, a.high, b.low));
    if (!isWord(b)) high = op(Add, high, op(Mul, a.low, b.high));
  }
  return {a.type, op(Mul, a.low, b.low), high};
}

/// Long division in digits of 16 bits. The divisor's first digit gives a guess that is at most two too large.
Scalar VectorEmitter::dividePair(const Scalar& dividend, Reg divisor) {
  const Reg top = spread(dividend.high);
  const Reg below = less(top, divisor, true);
  const Reg high = code_.merge(below, kZero, spread(code_.constant(1)));
  Reg rest = code_.merge(below, top, op(Sub, top, divisor));
  const auto digitOf = [&](Reg broughtDown) {
    // On RV64 the shift of a scalar brings in copies of its top bit.
    const Reg first = code_.op(And, code_.op(Srli, divisor, 16), code_.constant(0xffff));
    Reg digit = code_.op(Vminu, op(Divu, rest, first), 0xffff);
    const Scalar part{dividend.type, op(Or, code_.op(Vsll, rest, 16), broughtDown), code_.op(Vsrl, rest, 16)};
    Scalar left = applyPair(Op::Subtract, part, {dividend.type, op(Mul, digit, divisor), op(Mulhu, digit, divisor)});
    for (int correction = 0; correction < 2; ++correction) {
      const Reg owing = code_.op(Vsra, left.high, 31);
      digit = op(Add, digit, owing);
      left = applyPair(Op::Add, left, {dividend.type, op(And, owing, divisor), kZero});
    }
    rest = left.low;
    return digit;
  };
  const Reg upper = code_.op(Vsll, digitOf(code_.op(Vsrl, spread(dividend.low), 16)), 16);
  return {dividend.type, op(Or, upper, digitOf(code_.op(Vand, spread(dividend.low), 0xffff))), high};
}

Scalar VectorEmitter::shiftPair(Op operation, const Scalar& value, int amount) {
  const auto shifted = [&](Opcode opcode, Reg reg, int by) {
    return by == 0 || reg == kZero ? reg : code_.op(opcode, spread(reg), by);
  };
  const auto joined = [&](Reg kept, Reg carried) {
    return kept == kZero ? carried : carried == kZero ? kept : op(Or, kept, carried);
  };
  if (amount == 0) return value;
  if (operation == Op::ShiftLeft) {
    if (amount >= 32) return {value.type, kZero, shifted(Vsll, value.low, amount - 32)};
    const Reg carried = shifted(Vsrl, value.low, 32 - amount);
    const Reg high = joined(shifted(Vsll, value.high, amount), carried);
    return {value.type, shifted(Vsll, value.low, amount), high};
  }
  const Opcode down = isUnsigned(value.type) ? Vsrl : Vsra;
  if (amount >= 32) {
    const bool mayBeNegative = down == Vsra && value.range.low < 0;
    return {value.type, shifted(down, value.high, amount - 32), mayBeNegative ? shifted(Vsra, value.high, 31) : kZero};
  }
  const Reg carried = shifted(Vsll, value.high, 32 - amount);
  return {value.type, joined(shifted(Vsrl, value.low, amount), carried), shifted(down, value.high, amount)};
}

Scalar VectorEmitter::shiftPair(Op operation, const Scalar& value, const Scalar& amount) {
  // A whole word first, where the amount has one; the instructions then take the amount modulo 32.
  Scalar start = value;
  if (!amount.range.within({0, 31})) {
    const Reg wholeWord = code_.op(Vmsne, spread(code_.op(Andi, amount.low, 32)), 0);
    start = select(wholeWord, shiftPair(operation, value, 32), value);
  }
  // The bits that cross move by 32 - amount, in two steps because a shift by 32 would be none.
  const Reg complement = code_.op(Xori, amount.low, -1);
  if (operation == Op::ShiftLeft) {
    const Reg carried = op(Srl, code_.op(Vsrl, spread(start.low), 1), complement);
    const Reg high = op(Or, op(Sll, start.high, amount.low), carried);
    return {value.type, op(Sll, start.low, amount.low), high};
  }
  const Reg carried = op(Sll, code_.op(Vsll, spread(start.high), 1), complement);
  const Reg low = op(Or, op(Srl, start.low, amount.low), carried);
  return {value.type, low, op(isUnsigned(value.type) ? Srl : Sra, start.high, amount.low)};
}

Scalar VectorEmitter::foldPair(Op operation, const Scalar& terms) {
  const Reg low = spread(terms.low);
  const Reg high = spread(terms.high);
  const auto whole = [&](Reg lowWord, Reg highWord) {
    if (code_.isa().xlen() == 32) return Scalar{terms.type, lowWord, highWord, Interval::of(terms.type)};
    const Reg bottom = code_.op(Srli, code_.op(Slli, lowWord, 32), 32);
    return Scalar{terms.type, code_.op(Or, bottom, code_.op(Slli, highWord, 32)), {}, Interval::of(terms.type)};
  };
  if (operation == Op::Add) {
    // The low words are summed in halves, which leave room for their carries.
    const Reg bottom = code_.reduce(Vredsum, code_.op(Vand, low, 0xffff), kZero);
    const Reg middle = code_.reduce(Vredsum, code_.op(Vsrl, low, 16), code_.op(Srli, bottom, 16));
    const Reg top = code_.reduce(Vredsum, high, code_.op(Srli, middle, 16));
    return whole(code_.op(Or, code_.op(Slli, middle, 16), code_.op(And, bottom, code_.constant(0xffff))), top);
  }
  // The best high word, and then the best low word among the lanes that have it.
  const bool least = operation == Op::Min;
  const Opcode unsignedBest = least ? Vredminu : Vredmaxu;
  const Reg top = code_.reduce(isUnsigned(terms.type) ? unsignedBest
                               : least                ? Vredmin
                                                      : Vredmax,
                               high, code_.op(VmvXS, high));
  const Reg worst = code_.constant(least ? -1 : 0);
  return whole(code_.reduce(unsignedBest, code_.merge(code_.op(Vmsne, high, top), worst, low), worst), top);
}

Reg VectorEmitter::countHuge(const Scalar& terms, int64_t count) {
  const int64_t most = INT32_MAX / count;
  const Reg raised = op(Add, split(terms).high, code_.constant(most));
  return code_.op(Vcpop, inverse(less(raised, code_.constant(2 * most), true)));
}

}  // namespace onnx2rv::backend
