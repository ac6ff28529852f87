#include "backend/scalar/scalar.h"

namespace onnx2rv::backend {

using ir::ElementType;
using ir::Op;
using enum Opcode;

namespace {

ir::Interval anyValueOf(ElementType type) { return isFloat(type) ? ir::Interval{} : ir::Interval::of(type); }

}  // namespace

Scalar ScalarEmitter::literal(ElementType type, ir::Number value) {
  if (isFloat(type)) {
    const ElementType bits = bytesOf(type) == 4 ? ElementType::Int32 : ElementType::Int64;
    return reinterpret(literal(bits, ir::fromBitPattern(bitPatternOf(value, type), bits)), type);
  }
  const ir::Interval range{wideOf(value, type), wideOf(value, type)};
  const int64_t bits = type == ElementType::UInt32 ? static_cast<int32_t>(value.integer) : value.integer;
  return {type, code_.constant(bits), inPair(type) ? code_.constant(bits >> 32) : Reg{}, range};
}

Scalar ScalarEmitter::load(ElementType type, const Address& address) {
  if (inPair(type)) return {type, code_.load(Lw, address), code_.load(Lw, address + 4), anyValueOf(type)};
  const Bank bank = inFloatRegister(type) ? Bank::Float : Bank::Integer;
  return {type, code_.load(loadOpcode(bank, bytesOf(type), isUnsigned(type)), address), {}, anyValueOf(type)};
}

void ScalarEmitter::store(const Scalar& value, const Address& address) {
  code_.store(value.high ? Sw : storeOpcode(value.low.bank, bytesOf(value.type)), value.low, address);
  if (value.high) code_.store(Sw, value.high, address + 4);
}

Scalar ScalarEmitter::copy(const Scalar& value) {
  return {value.type, code_.copy(value.low), value.high ? code_.copy(value.high) : Reg{}, anyValueOf(value.type)};
}

void ScalarEmitter::move(const Scalar& to, const Scalar& from) {
  code_.move(to.low, from.low);
  if (to.high) code_.move(to.high, from.high);
}

Scalar ScalarEmitter::apply(Op op, ElementType type, const ir::Interval& range, std::span<const Scalar> operands) {
  const Scalar& first = operands[0];
  Scalar result = [&] {
    if (op == Op::Select) return select(conditionOf(first), operands[1], operands[2]);
    if (op == Op::BitCast) return reinterpret(first, type);
    if (op == Op::Ldexp) return callSoftFloat(op, operands);
    if (isInteger(first.type) && isInteger(type)) return applyInteger(op, type, range, operands);
    if (op == Op::Cast) return convertFloat(first, type);
    return isComparison(op) ? compareFloats(op, first, operands[1]) : applyFloat(op, operands);
  }();
  result.type = type;
  result.range = range;
  return result;
}

void ScalarEmitter::accumulate(Op op, const Scalar& total, const Scalar& term) {
  const bool isExtreme = op == Op::Min || op == Op::Max;
  if (isExtreme && isFloat(total.type)) return keepExtreme(op, total, term);
  if (isExtreme && (total.high || !isa_.has("zbb"))) {
    const Condition better = op == Op::Min ? compare(Op::Less, term, total) : compare(Op::Less, total, term);
    return code_.when(better, [&] { move(total, term); });
  }
  move(total, apply(op, total.type, anyValueOf(total.type), std::array{total, term}));
}

Scalar ScalarEmitter::flagOf(const Condition& condition) {
  const auto [branch, left, right] = condition;
  Reg flag;
  if (branch == Beq || branch == Bne) {
    const Reg difference = right == kZero ? left : code_.op(Xor, left, right);
    flag = branch == Beq ? code_.op(Sltiu, difference, 1) : code_.op(Sltu, kZero, difference);
  } else {
    flag = code_.op(branch == Blt || branch == Bge ? Slt : Sltu, left, right);
    if (branch == Bge || branch == Bgeu) flag = code_.op(Xori, flag, 1);
  }
  return {ElementType::Bool, flag, {}, {0, 1}, condition};
}

Scalar ScalarEmitter::select(const Condition& condition, const Scalar& then, const Scalar& otherwise) {
  Scalar result = copy(otherwise);
  code_.when(condition, [&] { move(result, then); });
  return result;
}

Scalar ScalarEmitter::call(Library library, const std::string& symbol, ElementType type,
                           std::span<const Scalar> operands) {
  // A float that the FPU holds and the ABI has no float register for travels as its bits.
  const auto passedTypeOf = [&](ElementType held) {
    if (!inFloatRegister(held) || bytesOf(held) <= isa_.abi().floatBytes) return held;
    return bytesOf(held) == 4 ? ElementType::Int32 : ElementType::Int64;
  };
  std::vector<Reg> arguments;
  for (const Scalar& operand : operands) {
    const ElementType passedType = passedTypeOf(operand.type);
    const Scalar passed = passedType == operand.type ? operand : reinterpret(operand, passedType);
    arguments.push_back(passed.low);
    if (passed.high) arguments.push_back(passed.high);
  }
  const ElementType returned = passedTypeOf(type);
  const std::vector<Bank> banks(inPair(returned) ? 2 : 1, inFloatRegister(returned) ? Bank::Float : Bank::Integer);
  const std::vector<Reg> results = code_.callWithBanks(module_.external(library, symbol), arguments, banks);
  const Scalar result{returned, results[0], inPair(returned) ? results[1] : Reg{}, anyValueOf(returned)};
  return returned == type ? result : reinterpret(result, type);
}

}  // namespace onnx2rv::backend
