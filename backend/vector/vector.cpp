#include "backend/vector/vector.h"

#include <algorithm>
#include <cmath>

#include "support/error.h"

namespace onnx2rv::backend {

using ir::ElementType;
using ir::Op;
using enum Opcode;

bool VectorEmitter::canCompute(const ir::Expr& node, const Isa& isa) {
  const auto isHeld = [&](const ir::Expr& x) { return canHold(x.type(), isa); };
  const auto fitsWord = [](const ir::Expr& x) { return bytesOf(x.type()) <= 4 || x.range().fits(ElementType::Int32); };
  if (!isHeld(node) || !std::ranges::all_of(node.operands(), isHeld)) return false;
  const auto holdsFloat = [](const ir::Expr& x) { return isFloat(x.type()); };
  if (isa.floatBytes() == 0 && (holdsFloat(node) || std::ranges::any_of(node.operands(), holdsFloat)))
    return node.op() == Op::Literal || node.op() == Op::Load || node.op() == Op::BitCast || node.op() == Op::Select;
  switch (node.op()) {
    case Op::Cast:
      if (isFloat(node.type())) return fitsWord(node.operand(0));
      return isInteger(node.operand(0).type()) || bytesOf(node.type()) < 4 || node.type() == ElementType::Int32;
    case Op::Remainder:
    case Op::Divide:
      if (isFloat(node.type())) return node.op() == Op::Divide;
      if (node.op() == Op::Divide && node.type() == ElementType::UInt64 && isNormalized(node.operand(1).range()))
        return true;
      return fitsWord(node) && std::ranges::all_of(node.operands(), fitsWord);
    // What is left beyond the square root are calls of libm.
    default: return node.op() <= Op::Sqrt || isReduction(node.op());
  }
}

bool VectorEmitter::canFold(const ir::Expr& reduction) {
  if (reduction.op() == Op::SaturatingSum) return reduction.type() == ElementType::Int64;
  return reduction.op() != Op::Product && (reduction.op() != Op::Sum || reduction.type() != ElementType::Bool);
}

Reg VectorEmitter::sequence(Reg first) {
  const Reg numbers = code_.laneNumbers({lanes_, 4});
  return first == kZero ? numbers : code_.op(Vadd, numbers, first);
}

Scalar VectorEmitter::fromMemory(ElementType type, const std::function<Reg(int64_t)>& read) {
  const Reg low = read(0);
  return {type, type == ElementType::Bool ? code_.op(Vmsne, low, 0) : low, bytesOf(type) == 8 ? read(4) : Reg{}};
}

Scalar VectorEmitter::load(ElementType type, const Address& address, int64_t stride) {
  return fromMemory(type, [&](int64_t offset) {
    return code_.load(loadOpcode(Bank::Integer, elementBytesOf(type)), address.across(lanes_, stride) + offset);
  });
}

Scalar VectorEmitter::gather(ElementType type, const Address& address, Reg offsets) {
  return fromMemory(type, [&](int64_t offset) {
    const Reg base = address.offset + offset == 0 ? address.base : code_.pointerTo(address + offset);
    return code_.gather(elementBytesOf(type), base, offsets);
  });
}

void VectorEmitter::store(const Scalar& value, const Address& address, int64_t stride) {
  const bool isMask = value.type == ElementType::Bool && value.low.isVector();
  const Scalar words = isMask ? resize(value, ElementType::UInt8) : split(value);
  code_.store(storeOpcode(Bank::Integer, elementBytesOf(value.type)), words.low, address.across(lanes_, stride));
  if (words.high) code_.store(Sw, words.high, address.across(lanes_, stride) + 4);
}

Scalar VectorEmitter::copy(const Scalar& value) {
  const Scalar words = split(value);
  const auto fresh = [&](Reg reg) {
    return reg.isVector() ? code_.copy(reg) : spread(reg, elementBytesOf(value.type));
  };
  return {value.type, fresh(value.type == ElementType::Bool ? maskOf(value) : words.low),
          words.high ? fresh(words.high) : Reg{}, isFloat(value.type) ? ir::Interval{} : ir::Interval::of(value.type)};
}

Scalar VectorEmitter::apply(Op op, ElementType type, const ir::Interval& range, std::span<const Scalar> operands) {
  std::vector<Scalar> words;
  for (const Scalar& operand : operands) words.push_back(split(operand));
  const Scalar& first = words[0];
  Scalar result = [&] {
    if (op == Op::Cast) return convert(first, type);
    if (op == Op::BitCast) return isInteger(first.type) && isInteger(type) ? resize(first, type) : first;
    if (op == Op::Select) return select(maskOf(first), words[1], words[2]);
    if (isFloat(first.type)) return applyFloat(op, words);
    const bool onFlags = first.type == ElementType::Bool && op != Op::Checked && op != Op::Overflowed;
    return onFlags ? applyFlags(op, words) : applyInteger(op, type, range, words);
  }();
  result.low = type == ElementType::Bool ? maskOf(result) : spread(result.low, elementBytesOf(type));
  return {type, result.low, result.high, range};
}

void VectorEmitter::accumulate(Op op, const Scalar& total, const Scalar& term) {
  const Scalar next = apply(op, total.type, total.range, std::array{total, term});
  code_.move(total.low, next.low);
  if (total.high) code_.move(total.high, next.high);
}

void VectorEmitter::fold(Op op, const Scalar& total, const Scalar& terms) {
  const ElementType type = total.type;
  if (bytesOf(type) == 8) return scalars_.accumulate(op, total, foldPair(op, split(terms)));
  const auto pick = [&](Opcode sum, Opcode least, Opcode most) {
    return op == Op::Add ? sum : op == Op::Min ? least : most;
  };
  // The ordered sum, because the other one's rounding is each core's own.
  const Opcode reduction = isFloat(type)      ? pick(Vfredosum, Vfredmin, Vfredmax)
                           : isUnsigned(type) ? pick(Vredsum, Vredminu, Vredmaxu)
                                              : pick(Vredsum, Vredmin, Vredmax);
  const Reg values = type == ElementType::Bool ? resize(terms, ElementType::UInt8).low : terms.low;
  const Reg lanes = spread(values, bytesOf(type));
  if (isFloat(type) && op != Op::Add) return foldExtreme(reduction, total, lanes);
  Reg folded = code_.reduce(reduction, lanes, total.low);
  // An element comes out of a vector sign-extended.
  if (isUnsigned(type) && bytesOf(type) < 4) folded = code_.op(And, folded, code_.constant((1 << bitsOf(type)) - 1));
  code_.move(total.low, folded);
}

void VectorEmitter::foldExtreme(Opcode reduction, const Scalar& total, Reg lanes) {
  // The instruction drops a NaN, whether that is in a lane or is the total so far.
  code_.when({Bne, code_.op(FeqS, total.low, total.low)},
             [&] { code_.move(total.low, code_.reduce(reduction, lanes, total.low)); });
  code_.rarely({Bne, code_.op(Vcpop, code_.op(Vmfne, lanes, lanes))},
               [&] { scalars_.move(total, scalars_.literal(total.type, {.real = NAN})); });
}

Scalar VectorEmitter::split(const Scalar& value) {
  if (bytesOf(value.type) < 8 || value.high) return value;
  return {value.type, value.low, value.range.fits(ElementType::UInt32) ? kZero : code_.op(Srai, value.low, 32),
          value.range};
}

Reg VectorEmitter::spread(Reg value, int bytes) {
  return value.isVector() ? value : code_.splat({lanes_, bytes}, value);
}

Reg VectorEmitter::op(Opcode opcode, Reg a, Reg b, int bytes) {
  return code_.op(opcode, b.isVector() ? a : spread(a, bytes), b);
}

Reg VectorEmitter::maskOf(const Scalar& flag) {
  return flag.low.isVector() ? flag.low : code_.op(Vmsne, spread(flag.low, 1), 0);
}

Scalar VectorEmitter::select(Reg mask, const Scalar& then, const Scalar& otherwise) {
  if (then.type == ElementType::Bool) {
    return {then.type, code_.op(Vmor, code_.op(Vmand, maskOf(then), mask), code_.op(Vmandn, maskOf(otherwise), mask))};
  }
  const auto merged = [&](Reg a, Reg b) {
    return a == b ? a : code_.merge(mask, a, spread(b, elementBytesOf(then.type)));
  };
  return {then.type, merged(then.low, otherwise.low), merged(then.high, otherwise.high)};
}

Scalar VectorEmitter::applyFlags(Op op, std::span<const Scalar> operands) {
  const Scalar& a = operands[0];
  const Scalar& b = operands.back();
  const auto onMasks = [&](Opcode opcode) { return Scalar{a.type, code_.op(opcode, maskOf(a), maskOf(b))}; };
  switch (op) {
    case Op::And:
    case Op::Min: return onMasks(Vmand);
    case Op::Or:
    case Op::Max: return onMasks(Vmor);
    case Op::Xor:
    case Op::NotEqual: return b.range.low == 1 ? Scalar{a.type, inverse(maskOf(a))} : onMasks(Vmxor);
    case Op::Equal: return onMasks(Vmxnor);
    default: {
      constexpr ElementType kByte = ElementType::UInt8;
      const std::array bytes{resize(a, kByte), resize(b, kByte)};
      const Scalar result = applyInteger(op, kByte, ir::Interval::of(kByte), bytes);
      return isComparison(op) ? result : resize(result, a.type);
    }
  }
}

Scalar VectorEmitter::applyFloat(Op op, std::span<const Scalar> operands) {
  const Reg a = operands[0].low;
  const Reg b = operands[operands.size() > 1 ? 1 : 0].low;
  const auto ordered = [&](Opcode opcode, Opcode mirrored) {
    return Scalar{ElementType::Bool, a.isVector() ? code_.op(opcode, a, b) : code_.op(mirrored, b, a)};
  };
  switch (op) {
    case Op::Less: return ordered(Vmflt, Vmfgt);
    case Op::LessEqual: return ordered(Vmfle, Vmfge);
    case Op::Equal: return ordered(Vmfeq, Vmfeq);
    case Op::NotEqual: return ordered(Vmfne, Vmfne);
    case Op::Min:
    case Op::Max: {
      // The instructions drop a NaN, so each operand's NaNs are put back.
      Reg extreme = code_.op(op == Op::Min ? FminS : FmaxS, a, b);
      for (const Reg operand : {a, b}) {
        const Reg lanes = spread(operand, bytesOf(operands[0].type));
        extreme = code_.merge(code_.op(Vmfne, lanes, lanes), lanes, extreme);
      }
      return {operands[0].type, extreme};
    }
    default:
      return {operands[0].type, code_.op(floatInstructionFor(op).value(), a, op == Op::Sqrt ? Reg{} : b,
                                         op == Op::MultiplyAdd ? operands[2].low : Reg{})};
  }
}

Scalar VectorEmitter::convert(const Scalar& value, ElementType type) {
  if (isInteger(value.type)) {
    if (isInteger(type)) return resize(value, type);
    const Opcode conversion = value.type == ElementType::UInt32 ? VfcvtFXu : VfcvtFX;
    return {type, code_.op(conversion, resize(value, ElementType::Int32).low)};
  }
  if (type == ElementType::Bool) return applyFloat(Op::NotEqual, std::array{value, scalars_.literal(value.type, {})});
  // QEMU 7.2 aborts on vfcvt.rtz. So this rounds, and steps back where that went away from zero.
  const auto magnitude = [&](Reg x) { return code_.op(Vfsgnjx, x, x); };
  const Reg rounded = code_.op(VfcvtXF, value.low);
  const Reg roundedSize = magnitude(code_.op(VfcvtFX, rounded));
  const Reg tooFar = code_.op(Vmflt, magnitude(value.low), roundedSize);
  const Reg nearer = code_.op(Vsub, rounded, code_.op(Vor, code_.op(Vsra, rounded, 31), 1));
  const Reg truncated = code_.merge(tooFar, nearer, rounded);
  return resize({ElementType::Int32, truncated, {}, ir::Interval::of(ElementType::Int32)}, type);
}

void VectorEmitter::reportWhere(Reg mask, ir::Status status, const MachineBuilder::Body& repair) {
  code_.rarely({Bne, code_.op(Vcpop, mask)}, [&] {
    code_.report(status);
    if (repair) repair();
  });
}

}  // namespace onnx2rv::backend
