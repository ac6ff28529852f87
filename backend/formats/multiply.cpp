#include "backend/formats/multiply.h"

namespace onnx2rv::backend {
namespace {

using enum Opcode;

/// Long multiplication from the lowest bit of `b` up, keeping only the upper word. The sign bit counts negatively.
void writeMultiplyHigh(MachineBuilder& code) {
  const std::vector<Reg> parameters = code.parameters(2);
  const Reg a = parameters[0];
  const Reg b = parameters[1];
  // After a Relu half of the inputs are zero.
  code.when(
      {Beq, a}, [&] { code.leave(kZero); }, 0);
  const Reg high = code.copy(kZero);
  const Reg sign = code.op(Srai, b, 31);
  code.repeat(31, [&] {
    // (high + a) / 2, rounded down, without the overflow of the sum.
    code.choose(
        {Bne, code.op(Andi, b, 1)},
        [&] { code.assign(high, Add, code.op(And, high, a), code.op(Srai, code.op(Xor, high, a), 1)); },
        [&] { code.assign(high, Srai, high, 1); });
    code.assign(b, Srai, b, 1);
  });
  // (high - a) / 2 for a negative `b`, likewise.
  const Reg last = code.op(And, a, sign);
  const Reg differing = code.op(Xor, high, last);
  code.leave(code.op(Sub, code.op(Srai, differing, 1), code.op(And, differing, last)));
}

void writeMultiplySmall(MachineBuilder& code) {
  const std::vector<Reg> parameters = code.parameters(2);
  const Reg a = parameters[0];
  const Reg small = parameters[1];
  code.when({Blt, small}, [&] {
    for (const Reg factor : parameters) code.assign(factor, Sub, kZero, factor);
  });
  const Reg product = code.copy(kZero);
  code.loop(7, [&] {
    code.when({Bne, code.op(Andi, small, 1)}, [&] { code.assign(product, Add, product, a); });
    code.assign(a, Slli, a, 1);
    code.assign(small, Srli, small, 1);
    return Condition{Bne, small};
  });
  code.leave(product);
}

}  // namespace

Reg multiplyHigh(MachineBuilder& code, Module& module, Reg a, Reg b) {
  if (a.isVector() || b.isVector()) return code.op(Mulh, a, b);
  if (!code.isa().canMultiply()) {
    return code.call(
        module.helper("multiply_high", "The upper word of a0 * a1, without a multiplier.", writeMultiplyHigh),
        std::array{a, b});
  }
  return code.isa().xlen() == 32 ? code.op(Mulh, a, b) : code.op(Srai, code.op(Mul, a, b), 32);
}

Work workOfMultiplyHigh(const Isa& isa, Width width) {
  constexpr double kInstructionsWithoutMultiplier = 149;
  if (width == Width::Vector) return Work::of(InstructionClass::VectorArithmetic);
  if (!isa.canMultiply()) return Work::ofCall(kInstructionsWithoutMultiplier);
  if (isa.xlen() == 32) return Work::of(InstructionClass::MultiplyHigh);
  return Work::of(InstructionClass::Multiply) + Work::of(InstructionClass::Alu);
}

Work workOfMultiplySmall(const Isa& isa, int smallBits) {
  // Without a multiplier, a product takes a few instructions for each bit.
  return isa.canMultiply() ? Work::of(InstructionClass::Multiply) : Work::ofCall(7 + 4 * smallBits);
}

Work workOfAddition(Width width) {
  return Work::of(width == Width::Vector ? InstructionClass::VectorAlu : InstructionClass::Alu);
}

Reg multiplySmall(MachineBuilder& code, Module& module, Reg a, Reg small) {
  if (code.isa().canMultiply()) return code.op(Mul, a, small);
  return code.call(module.helper("multiply", "a0 * a1, without a multiplier.", writeMultiplySmall),
                   std::array{a, small});
}

}  // namespace onnx2rv::backend
