// Integers that fit one element, and the operations that are the same for one element or two.
#include <bit>

#include "backend/vector/vector.h"
#include "support/error.h"

namespace onnx2rv::backend {

using ir::ElementType;
using ir::Interval;
using ir::Op;
using enum Opcode;

namespace {

/// The builder takes each of these for its vector form, and knows which operands may change places.
Opcode integerInstructionFor(Op op, bool isUnsigned) {
  switch (op) {
    case Op::Add: return Add;
    case Op::Subtract: return Sub;
    case Op::Multiply: return Mul;
    case Op::Divide: return isUnsigned ? Divu : Div;
    case Op::Remainder: return isUnsigned ? Remu : Rem;
    case Op::And: return And;
    case Op::Or: return Or;
    case Op::Xor: return Xor;
    case Op::ShiftLeft: return Sll;
    case Op::ShiftRight: return isUnsigned ? Srl : Sra;
    case Op::Min: return isUnsigned ? Minu : Min;
    case Op::Max: return isUnsigned ? Maxu : Max;
    default: bug("the operation has no vector instruction");
  }
}

Scalar lowWordsOf(const Scalar& value) { return {ElementType::Int32, value.low, {}, value.range}; }

}  // namespace

Scalar VectorEmitter::applyInteger(Op op, ElementType type, const Interval& range, std::span<const Scalar> operands) {
  const Scalar& a = operands[0];
  const Scalar& b = operands.back();
  if (isComparison(op)) return {ElementType::Bool, compare(op, a, b)};
  switch (op) {
    case Op::Saturate: return saturate(a);
    case Op::SaturatingAdd: return saturatingAdd(a, b);
    case Op::Checked: return checked(a, b);
    case Op::Overflowed: reportWhere(maskOf(b), ir::Status::Saturated); return a;
    case Op::LeadingZeros: return {type, leadingZeros(a)};
    case Op::Negate: return applyInteger(Op::Subtract, type, range, std::array{split(scalars_.literal(type, {})), a});
    default: break;
  }
  if (!a.high) return {type, applyWord(op, a, b), {}, range};
  const bool narrow =
      a.range.fits(ElementType::Int32) && b.range.fits(ElementType::Int32) && range.fits(ElementType::Int32);
  const bool shifts = op == Op::ShiftLeft || op == Op::ShiftRight;
  if (narrow && (!shifts || b.range.high < 32))
    return resize({ElementType::Int32, applyWord(op, lowWordsOf(a), lowWordsOf(b)), {}, range}, type);
  if (op == Op::Min || op == Op::Max) {
    // Only the chosen operand of a merge can be a scalar.
    const auto& [other, chosen] = b.low.isVector() ? std::tie(b, a) : std::tie(a, b);
    return select(op == Op::Min ? compare(Op::Less, chosen, other) : compare(Op::Less, other, chosen), chosen, other);
  }
  return applyPair(op, a, b);
}

Reg VectorEmitter::applyWord(Op operation, const Scalar& a, const Scalar& b) {
  const int bytes = bytesOf(a.type);
  const bool shifts = operation == Op::ShiftLeft || operation == Op::ShiftRight;
  const Opcode opcode = integerInstructionFor(operation, isUnsigned(a.type));
  if (a.low.isVector() && b.range.low == b.range.high) {
    const auto known = static_cast<int64_t>(b.range.low);
    if (shifts) return code_.op(opcode, a.low, known & (8 * bytes - 1));
    if (known > 0 && std::has_single_bit(static_cast<uint64_t>(known))) {
      const int exponent = std::countr_zero(static_cast<uint64_t>(known));
      if (operation == Op::Multiply) return code_.op(Vsll, a.low, exponent);
      if (operation == Op::Divide && a.range.low >= 0) return code_.op(Vsrl, a.low, exponent);
      if (operation == Op::Remainder && a.range.low >= 0) return code_.op(Vand, a.low, known - 1);
    }
  }
  return op(opcode, a.low, shifts && b.low.isVector() ? code_.resized(b.low, bytes) : b.low, bytes);
}

Scalar VectorEmitter::resize(const Scalar& value, ElementType type) {
  if (type == ElementType::Bool) {
    if (value.type == type) return value;
    const Reg bits = value.high ? op(Or, value.low, value.high) : value.low;
    return {type, code_.op(Vmsne, spread(bits, elementBytesOf(value.type)), 0), {}, {0, 1}};
  }
  const int bytes = elementBytesOf(type);
  const Reg low = value.type == ElementType::Bool
                      ? code_.merge(maskOf(value), code_.constant(1), spread(kZero, bytes))
                      : code_.resized(spread(value.low, elementBytesOf(value.type)), bytes, isUnsigned(value.type));
  const Interval range = value.range.fits(type) ? value.range : Interval::of(type);
  if (bytesOf(type) < 8) return {type, low, {}, range};
  return {type, low, value.high ? value.high : value.range.low >= 0 ? kZero : code_.op(Vsra, low, 31), range};
}

Reg VectorEmitter::less(Reg a, Reg b, bool isUnsigned, int bytes) {
  if (!a.isVector() && b.isVector()) return code_.op(isUnsigned ? Vmsgtu : Vmsgt, b, a);
  return op(isUnsigned ? Vmsltu : Vmslt, a, b, bytes);
}

Reg VectorEmitter::compare(Op operation, const Scalar& a, const Scalar& b) {
  if (operation == Op::LessEqual) return inverse(compare(Op::Less, b, a));
  const int bytes = elementBytesOf(a.type);
  const bool pairs = a.high && !(a.range.fits(ElementType::Int32) && b.range.fits(ElementType::Int32));
  const auto either = [&](Opcode opcode, Reg x, Reg y) {
    return x.isVector() ? code_.op(opcode, x, y) : op(opcode, y, x, bytes);
  };
  if (operation != Op::Less) {
    const auto [test, both] = operation == Op::Equal ? std::pair(Vmseq, Vmand) : std::pair(Vmsne, Vmor);
    const Reg low = either(test, a.low, b.low);
    return pairs ? code_.op(both, low, either(test, a.high, b.high)) : low;
  }
  if (!pairs) return less(a.low, b.low, isUnsigned(a.type), bytes);
  const Reg above = less(a.high, b.high, isUnsigned(a.type));
  if (b.low == kZero) return above;
  const Reg level = either(Vmseq, a.high, b.high);
  return code_.op(Vmor, above, code_.op(Vmand, level, less(a.low, b.low, true)));
}

Scalar VectorEmitter::saturate(const Scalar& value) {
  const Reg word = code_.copy(value.low);
  const Reg beyond = code_.op(Vmsne, code_.op(Vsra, word, 31), value.high);
  reportWhere(beyond, ir::Status::Saturated, [&] {
    code_.move(word, code_.merge(beyond, code_.op(Vxor, code_.op(Vsra, spread(value.high), 31), INT32_MAX), word));
  });
  return {ElementType::Int32, word};
}

Scalar VectorEmitter::saturatingAdd(const Scalar& a, const Scalar& b) {
  if (!a.low.isVector()) return saturatingAdd(b, a);
  if (!a.high) {
    const Reg sum = code_.op(Vsadd, a.low, b.low);
    reportWhere(code_.op(Vmsne, sum, code_.op(Vadd, a.low, b.low)), ir::Status::Saturated);
    return {a.type, sum};
  }
  const Scalar sum = copy(applyPair(Op::Add, a, b));
  // It has overflowed if its sign differs from that of both terms.
  const Reg flipsOne = op(Xor, sum.high, a.high);
  const Reg beyond = less(op(And, flipsOne, op(Xor, sum.high, b.high)), kZero, false);
  reportWhere(beyond, ir::Status::Saturated, [&] {
    const Reg sign = code_.op(Vsra, sum.high, 31);
    code_.move(sum.low, code_.merge(beyond, sign, sum.low));
    code_.move(sum.high, code_.merge(beyond, code_.op(Vxor, sign, INT32_MIN), sum.high));
  });
  return sum;
}

Scalar VectorEmitter::checked(const Scalar& index, const Scalar& limit) {
  const Reg result = code_.copy(resize(index, ElementType::Int32).low);
  // Taken as unsigned, a negative index is too large.
  Reg outside = inverse(less(result, limit.low, true));
  if (index.high && !index.range.fits(ElementType::Int32))
    outside = code_.op(Vmor, outside, op(Vmsne, index.high, kZero));
  reportWhere(outside, ir::Status::IndexOutOfRange, [&] { code_.move(result, code_.merge(outside, kZero, result)); });
  return {ElementType::Int32, result};
}

Reg VectorEmitter::leadingZeros(const Scalar& value) {
  Reg rest = value.high ? spread(value.high) : value.low;
  Reg count = spread(kZero);
  const auto skipWhere = [&](Reg empty, Reg shifted, int bits) {
    rest = code_.merge(empty, shifted, rest);
    count = code_.merge(empty, code_.op(Vadd, count, bits), count);
  };
  if (value.high) skipWhere(code_.op(Vmseq, rest, 0), value.low, 32);
  for (int bits = 16; bits > 0; bits /= 2) {
    const Reg empty = less(rest, code_.constant(int64_t{1} << (32 - bits)), true);
    skipWhere(empty, code_.op(Vsll, rest, bits), bits);
  }
  return count;
}

}  // namespace onnx2rv::backend
