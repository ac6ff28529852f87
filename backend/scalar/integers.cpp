// Integers that fit one register, and the operations that are the same for one register or two.
#include <bit>

#include "backend/scalar/scalar.h"
#include "support/error.h"

namespace onnx2rv::backend {

using ir::ElementType;
using ir::Interval;
using ir::Op;
using enum Opcode;

namespace {

/// An instruction at the register's full width and on RV64's 32-bit words, with a register or an immediate.
struct Forms {
  Opcode full;
  Opcode word;
  std::optional<Opcode> fullImmediate{};
  std::optional<Opcode> wordImmediate{};
};

Forms formsOf(Op op, bool isUnsigned) {
  switch (op) {
    case Op::Add: return {Add, Addw, Addi, Addiw};
    case Op::Subtract: return {Sub, Subw};
    case Op::Multiply: return {Mul, Mulw};
    case Op::Divide: return isUnsigned ? Forms{Divu, Divuw} : Forms{Div, Divw};
    case Op::Remainder: return isUnsigned ? Forms{Remu, Remuw} : Forms{Rem, Remw};
    case Op::And: return {And, And, Andi, Andi};
    case Op::Or: return {Or, Or, Ori, Ori};
    case Op::Xor: return {Xor, Xor, Xori, Xori};
    case Op::ShiftLeft: return {Sll, Sllw, Slli, Slliw};
    case Op::ShiftRight: return isUnsigned ? Forms{Srl, Srlw, Srli, Srliw} : Forms{Sra, Sraw, Srai, Sraiw};
    case Op::Min: return isUnsigned ? Forms{Minu, Minu} : Forms{Min, Min};
    case Op::Max: return isUnsigned ? Forms{Maxu, Maxu} : Forms{Max, Max};
    case Op::LeadingZeros: return {Clz, Clzw};
    default: bug("the operation has no integer instruction");
  }
}

bool isKnown(const Scalar& value) { return value.range.low == value.range.high; }

Scalar lowWordOf(const Scalar& value) { return {ElementType::Int32, value.low, {}, value.range}; }

}  // namespace

Scalar ScalarEmitter::applyInteger(Op op, ElementType type, const Interval& range, std::span<const Scalar> operands) {
  const Scalar& a = operands[0];
  const Scalar& b = operands.back();
  if (isComparison(op)) return flagOf(compare(op, a, b));
  switch (op) {
    case Op::Cast: return resize(a, type);
    case Op::Saturate: return saturate(a, type);
    case Op::SaturatingAdd: return saturatingAdd(a, b);
    case Op::Checked: return checked(a, b);
    case Op::Overflowed: code_.rarely(conditionOf(b), [&] { code_.report(ir::Status::Saturated); }); return a;
    case Op::Negate: return applyInteger(Op::Subtract, type, range, std::array{literal(type, {}), a});
    default: break;
  }
  // Most 64-bit values are indices or sizes, and one register of the two is enough to compute them.
  const bool narrow =
      a.range.fits(ElementType::Int32) && b.range.fits(ElementType::Int32) && range.fits(ElementType::Int32);
  const bool shifts = op == Op::ShiftLeft || op == Op::ShiftRight;
  if (a.high && narrow && (!shifts || b.range.high < 32)) {
    return resize(applyInteger(op, ElementType::Int32, range, std::array{lowWordOf(a), lowWordOf(b)}), type);
  }
  if ((op == Op::Min || op == Op::Max) && (a.high || !isa_.has("zbb"))) {
    return select(op == Op::Min ? compare(Op::Less, b, a) : compare(Op::Less, a, b), b, a);
  }
  if (a.high) return applyPair(op, a, b);
  const Scalar result = applyWord(op, a, b);
  const bool mayWrap =
      bytesOf(type) < 4 && op != Op::And && op != Op::Or && op != Op::Xor && Interval::of(type).within(range);
  if (op == Op::Xor && type == ElementType::Bool && b.range.low == 1)
    return {type, result.low, {}, range, !conditionOf(a)};
  return mayWrap ? wrap(result.low, type) : result;
}

Scalar ScalarEmitter::applyWord(Op op, const Scalar& a, const Scalar& b) {
  const bool word = isa_.xlen() == 64 && bytesOf(a.type) <= 4;
  const Forms forms = formsOf(op, isUnsigned(a.type));
  const auto result = [&](Reg value) { return Scalar{a.type, value, {}, Interval::of(a.type)}; };
  if (op == Op::LeadingZeros) return result(code_.op(word ? forms.word : forms.full, a.low));

  const bool commutes = op == Op::Add || op == Op::Multiply || op == Op::And || op == Op::Or || op == Op::Xor;
  if (commutes && isKnown(a) && !isKnown(b)) return applyWord(op, b, a);
  if (isKnown(b) && b.range.fits(ElementType::Int32)) {
    const auto known = static_cast<int64_t>(b.range.low);
    const auto withKnown = [&](Op simpler, int64_t value) {
      return applyWord(simpler, a, literal(ElementType::Int32, {.integer = value}));
    };
    const bool powerOfTwo = known > 0 && std::has_single_bit(static_cast<uint64_t>(known));
    const int exponent = std::countr_zero(static_cast<uint64_t>(known));
    if (op == Op::Subtract && fitsImmediate(-known)) return withKnown(Op::Add, -known);
    if (op == Op::Multiply && powerOfTwo) return withKnown(Op::ShiftLeft, exponent);
    if (op == Op::Divide && powerOfTwo && a.range.low >= 0) return withKnown(Op::ShiftRight, exponent);
    if (op == Op::Remainder && powerOfTwo && a.range.low >= 0) return withKnown(Op::And, known - 1);
    if (forms.fullImmediate && fitsImmediate(known)) {
      const bool shifts = op == Op::ShiftLeft || op == Op::ShiftRight;
      const int64_t immediate = shifts ? known & (word ? 31 : isa_.xlen() - 1) : known;
      return result(code_.op(word ? *forms.wordImmediate : *forms.fullImmediate, a.low, immediate));
    }
  }

  const std::string_view extension = factsOf(forms.full).extension;
  if (extension.empty() || isa_.has(extension)) return result(code_.op(word ? forms.word : forms.full, a.low, b.low));
  const std::string name =
      op == Op::Multiply ? "mul" : std::string(isUnsigned(a.type) ? "u" : "") + (op == Op::Divide ? "div" : "mod");
  const ElementType full = isa_.xlen() == 64 ? ElementType::Int64 : ElementType::Int32;
  const std::string symbol = fmt::format("__{}{}i3", name, isa_.xlen() == 64 ? 'd' : 's');
  return wrap(call(Library::Libgcc, symbol, full, std::array{resize(a, full), resize(b, full)}).low, a.type);
}

/// Brings the low bits of a register into the form that `type` has there.
Scalar ScalarEmitter::wrap(Reg value, ElementType type) {
  const int unused = isa_.xlen() - bitsOf(type);
  if (type == ElementType::UInt8) {
    value = code_.op(Andi, value, 0xff);
  } else if (type == ElementType::Bool) {
    value = code_.op(Sltu, kZero, value);
  } else if (bytesOf(type) < 4) {
    value = code_.op(isUnsigned(type) ? Srli : Srai, code_.op(Slli, value, unused), unused);
  } else if (unused == 32) {
    value = code_.op(Addiw, value, 0);
  }
  return {type, value, {}, Interval::of(type)};
}

Scalar ScalarEmitter::resize(const Scalar& value, ElementType type) {
  if (type == ElementType::Bool) return flagOf(compare(Op::NotEqual, value, literal(value.type, {})));
  const bool keepsValue = value.range.fits(type);
  const Interval range = keepsValue ? value.range : Interval::of(type);
  if (bytesOf(type) < 8) {
    const bool sameForm =
        (keepsValue && value.range.fits(ElementType::Int32)) || (bytesOf(type) == 4 && bytesOf(value.type) <= 4);
    return {type, sameForm ? value.low : wrap(value.low, type).low, {}, range};
  }
  if (bytesOf(value.type) == 8) return {type, value.low, value.high, range};
  if (inPair(type)) return {type, value.low, value.range.low >= 0 ? kZero : code_.op(Srai, value.low, 31), range};
  const bool topBitMayBeSet = !value.range.fits(ElementType::Int32);
  return {type, topBitMayBeSet ? code_.op(Srli, code_.op(Slli, value.low, 32), 32) : value.low, {}, range};
}

Condition ScalarEmitter::compare(Op op, const Scalar& a, const Scalar& b) {
  if (op == Op::LessEqual) return !compare(Op::Less, b, a);
  if (op == Op::NotEqual) return !compare(Op::Equal, a, b);
  const bool narrow = a.range.fits(ElementType::Int32) && b.range.fits(ElementType::Int32);
  if (a.high && !narrow) return comparePair(op, a, b);
  return {op == Op::Equal ? Beq : isUnsigned(a.type) ? Bltu : Blt, a.low, b.low};
}

Scalar ScalarEmitter::saturate(const Scalar& value, ElementType type) {
  ensure(value.type == ElementType::Int64 && type == ElementType::Int32, "only int64 saturates, and to int32");
  const Reg word = value.high ? code_.copy(value.low) : code_.op(Addiw, value.low, 0);
  const Reg signHolder = value.high ? value.high : value.low;
  code_.rarely({Bne, signHolder, value.high ? code_.op(Srai, word, 31) : word}, [&] {
    code_.assign(word, Xor, code_.op(Srai, signHolder, isa_.xlen() - 1), code_.constant(INT32_MAX));
    code_.report(ir::Status::Saturated);
  });
  return {type, word};
}

Scalar ScalarEmitter::saturatingAdd(const Scalar& a, const Scalar& b) {
  const ElementType type = a.type;
  const Scalar sum = copy(a.high ? applyPair(Op::Add, a, b) : applyWord(Op::Add, a, b));
  const auto signOf = [](const Scalar& value) { return value.high ? value.high : value.low; };
  // It has overflowed if its sign differs from that of both terms.
  const Reg flips = code_.op(And, code_.op(Xor, signOf(sum), signOf(a)), code_.op(Xor, signOf(sum), signOf(b)));
  code_.rarely({Blt, flips}, [&] {
    const Interval limits = Interval::of(type);
    move(sum, select({Blt, signOf(sum)}, literal(type, wrappedTo(type, limits.high)),
                     literal(type, wrappedTo(type, limits.low))));
    code_.report(ir::Status::Saturated);
  });
  return sum;
}

Scalar ScalarEmitter::checked(const Scalar& index, const Scalar& limit) {
  const Reg result = code_.copy(index.low);
  const auto refuse = [&] {
    code_.move(result, kZero);
    code_.report(ir::Status::IndexOutOfRange);
  };
  // Taken as unsigned, a negative index is too large.
  code_.rarely({Bgeu, result, limit.low}, refuse);
  if (index.high && !index.range.fits(ElementType::Int32)) code_.rarely({Bne, index.high}, refuse);
  return {ElementType::Int32, result};
}

}  // namespace onnx2rv::backend
