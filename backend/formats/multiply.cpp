#include "backend/formats/multiply.h"

namespace onnx2rv::backend {
namespace {

using enum Opcode;

/// Long multiplication from the lowest bit of `a` up, keeping only the upper word. It ends where the rest of `a` is
/// all sign, which for a layer's sum is about half way.
void writeMultiplyHigh(MachineBuilder& code) {
  constexpr int kBitsInTrip = 4;
  constexpr double kUsualTrips = 5;
  const std::vector<Reg> parameters = code.parameters(2);
  const Reg a = parameters[0];
  const Reg b = parameters[1];
  // After a Relu half of the inputs are zero.
  code.when(
      {Beq, a}, [&] { code.leave(kZero); }, 0);
  // With `b` at most 2^31, the upper word stays below it, and their sum fits 32 bits without a sign.
  code.when({Blt, b}, [&] {
    code.assign(b, Sub, kZero, b);
    const Reg negated = code.op(Sub, kZero, a);
    // The least int32 is its own negative.
    code.when(
        {Beq, negated, a}, [&] { code.leave(code.op(Srli, b, 1)); }, 0);
    code.move(a, negated);
  });
  const Reg high = code.copy(kZero);
  const Reg bitsLeft = code.constant(32);
  code.loop(kUsualTrips, [&] {
    for (int bit = 0; bit < kBitsInTrip; ++bit) {
      code.when({Bne, code.op(Andi, a, 1 << bit)}, [&] { code.assign(high, Add, high, b); });
      code.assign(high, Srli, high, 1);
    }
    code.assign(a, Srai, a, kBitsInTrip);
    code.advance(bitsLeft, -kBitsInTrip);
    return Condition{Bne, a, code.op(Srai, a, 31)};
  });
  code.leave(code.op(Sra, code.op(Sub, high, code.op(And, a, b)), bitsLeft));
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
  constexpr double kInstructionsWithoutMultiplier = 105;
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
