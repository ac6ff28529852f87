// Floats: instructions where the FPU has them, and routines where it has not. Those for doubles are libgcc's, and those
// for the long tail of functions are libm's.
#include "backend/scalar/scalar.h"
#include "backend/scalar/soft_float.h"
#include "support/error.h"

namespace onnx2rv::backend {

using ir::ElementType;
using ir::Op;
using enum Opcode;

namespace {

/// GCC's name for a machine mode, as in __adddf3 and __fixsfsi.
std::string_view modeOf(ElementType type) {
  if (isFloat(type)) return bytesOf(type) == 4 ? "sf" : "df";
  return bytesOf(type) == 8 ? "di" : "si";
}

Opcode conversionFor(bool toFloat, ElementType integer, ElementType real) {
  const bool isWide = bytesOf(integer) == 8;
  if (isUnsigned(integer)) {
    if (toFloat) return atWidth(isWide ? FcvtSLu : FcvtSWu, bytesOf(real));
    return atWidth(isWide ? FcvtLuS : FcvtWuS, bytesOf(real));
  }
  if (toFloat) return atWidth(isWide ? FcvtSL : FcvtSW, bytesOf(real));
  return atWidth(isWide ? FcvtLS : FcvtWS, bytesOf(real));
}

}  // namespace

std::optional<Opcode> floatInstructionFor(Op op) {
  switch (op) {
    case Op::Add: return FaddS;
    case Op::Subtract: return FsubS;
    case Op::Multiply: return FmulS;
    case Op::Divide: return FdivS;
    case Op::Sqrt: return FsqrtS;
    case Op::MultiplyAdd: return FmaddS;
    case Op::Negate: return FsgnjnS;
    case Op::Abs: return FsgnjxS;
    default: return std::nullopt;
  }
}

Scalar ScalarEmitter::applyFloat(Op op, std::span<const Scalar> operands) {
  const ElementType type = operands[0].type;
  if (const auto single = floatInstructionFor(op); single && inFloatRegister(type)) {
    const Reg second = op == Op::Sqrt ? Reg{} : operands[operands.size() > 1 ? 1 : 0].low;
    return {type, code_.op(atWidth(*single, bytesOf(type)), operands[0].low, second,
                           operands.size() > 2 ? operands[2].low : Reg{})};
  }
  const auto soft = [&](std::string_view name) {
    if (type == ElementType::Float32) return callSoftFloat(op, operands);
    return call(Library::Libgcc, fmt::format("__{}df3", name), type, operands);
  };
  if (op == Op::Remainder && type == ElementType::Float32) return callSoftFloat(op, operands);
  switch (op) {
    case Op::Add: return soft("add");
    case Op::Subtract: return soft("sub");
    case Op::Multiply: return soft("mul");
    case Op::Divide: return soft("div");
    case Op::Min:
    case Op::Max: {
      Scalar extreme = copy(operands[0]);
      keepExtreme(op, extreme, operands[1]);
      return extreme;
    }
    default: return call(Library::Libm, fmt::format("{}{}", nameOf(op), bytesOf(type) == 4 ? "f" : ""), type, operands);
  }
}

Scalar ScalarEmitter::callSoftFloat(Op op, std::span<const Scalar> operands) {
  std::vector<Reg> words;
  for (const Scalar& operand : operands)
    words.push_back(operand.low.bank == Bank::Float ? code_.op(FmvXW, operand.low) : operand.low);
  const Reg bits = code_.call(softFloatRoutine(module_, op), words);
  return {ElementType::Float32, inFloatRegister(ElementType::Float32) ? code_.op(FmvWX, bits) : bits};
}

// RISC-V's fmin and fmax drop a NaN. The first comparison fails for one, as it does for a term that wins.
void ScalarEmitter::keepExtreme(Op op, const Scalar& extreme, const Scalar& term) {
  const Scalar stays =
      op == Op::Min ? compareFloats(Op::LessEqual, extreme, term) : compareFloats(Op::LessEqual, term, extreme);
  code_.when(!conditionOf(stays), [&] {
    code_.when(conditionOf(compareFloats(Op::Equal, extreme, extreme)), [&] { move(extreme, term); });
  });
}

void ScalarEmitter::reduce(Op op, const Scalar& total, const std::function<void(const TermSink&)>& emitLoop) {
  if ((op != Op::Min && op != Op::Max) || !inFloatRegister(total.type))
    return emitLoop([&](const Scalar& term) { accumulate(op, total, term); });
  // A sum of squares is a NaN exactly if a term is, so the loop needs no branch that depends on the data.
  const int bytes = bytesOf(total.type);
  const Reg squares = code_.op(atWidth(FcvtSW, bytes), kZero);
  emitLoop([&](const Scalar& term) {
    code_.assign(total.low, atWidth(op == Op::Min ? FminS : FmaxS, bytes), total.low, term.low);
    code_.assign(squares, atWidth(FmaddS, bytes), term.low, term.low, squares);
  });
  code_.rarely({Beq, code_.op(atWidth(FeqS, bytes), squares, squares)}, [&] { code_.move(total.low, squares); });
}

Scalar ScalarEmitter::compareFloats(Op op, const Scalar& a, const Scalar& b) {
  if (op == Op::NotEqual) return flagOf(!conditionOf(compareFloats(Op::Equal, a, b)));
  if (inFloatRegister(a.type)) {
    const Opcode single = op == Op::Less ? FltS : op == Op::LessEqual ? FleS : FeqS;
    return {ElementType::Bool, code_.op(atWidth(single, bytesOf(a.type)), a.low, b.low), {}, {0, 1}};
  }
  // Each routine returns a number that stands to zero as a stands to b, and fails the test for a NaN.
  const std::string_view name = op == Op::Less ? "lt" : op == Op::LessEqual ? "le" : "eq";
  const Scalar order =
      call(Library::Libgcc, fmt::format("__{}{}2", name, modeOf(a.type)), ElementType::Int32, std::array{a, b});
  return flagOf(compare(op, order, literal(ElementType::Int32, {})));
}

Scalar ScalarEmitter::convertFloat(const Scalar& value, ElementType type) {
  const auto soft = [&](const std::string& symbol) { return call(Library::Libgcc, symbol, type, std::array{value}); };
  if (isFloat(value.type) && isFloat(type)) {
    const bool widens = bytesOf(type) == 8;
    if (isa_.floatBytes() == 8) return {type, code_.op(widens ? FcvtDS : FcvtSD, value.low)};
    return soft(widens ? "__extendsfdf2" : "__truncdfsf2");
  }
  if (type == ElementType::Bool) return compareFloats(Op::NotEqual, value, literal(value.type, {}));

  const bool toFloat = isFloat(type);
  const ElementType integer = toFloat ? value.type : type;
  const ElementType real = toFloat ? type : value.type;
  if (toFloat && integer != ElementType::Int32 && value.range.fits(ElementType::Int32)) {
    return convertFloat(resize(value, ElementType::Int32), type);
  }
  if (type == ElementType::Float32 && integer == ElementType::Int32 && !inFloatRegister(type))
    return callSoftFloat(Op::Ldexp, std::array{value, literal(integer, {})});
  if (bytesOf(integer) < 4) return wrap(convertFloat(value, ElementType::Int32).low, type);
  if (inFloatRegister(real) && !inPair(integer)) {
    return {type, code_.op(conversionFor(toFloat, integer, real), value.low)};
  }
  const bool isSigned = !isUnsigned(integer);
  return soft(toFloat ? fmt::format("__float{}{}{}", isSigned ? "" : "un", modeOf(integer), modeOf(real))
                      : fmt::format("__fix{}{}{}", isSigned ? "" : "uns", modeOf(real), modeOf(integer)));
}

Scalar ScalarEmitter::reinterpret(const Scalar& value, ElementType type) {
  const bool fromFloatRegister = value.low.bank == Bank::Float;
  if (fromFloatRegister != inFloatRegister(type)) {
    if (bytesOf(type) <= isa_.wordBytes()) {
      return {type, code_.op(atWidth(fromFloatRegister ? FmvXW : FmvWX, bytesOf(type)), value.low)};
    }
    // RV32 has no move between a double and two integer registers.
    store(value, code_.temporary());
    return load(type, code_.temporary());
  }
  if (isInteger(value.type) && isInteger(type)) return resize(value, type);
  // The psABI leaves the upper half of a soft float's register undefined.
  return isInteger(type) && !value.high ? wrap(value.low, type) : Scalar{type, value.low, value.high};
}

}  // namespace onnx2rv::backend
