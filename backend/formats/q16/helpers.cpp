#include "backend/formats/q16/helpers.h"

namespace onnx2rv::backend::q16 {
namespace {

using enum Opcode;

Opcode wordShiftLeft(const MachineBuilder& code) { return code.isa().xlen() == 64 ? Sllw : Sll; }

/// ORs the magnitudes together, since only the highest bit of any of them matters.
void writeHeadroom(MachineBuilder& code, bool nonNegative) {
  constexpr int kUnroll = 8;
  const std::vector<Reg> parameters = code.parameters(2);
  const Reg next = parameters[0];
  const Reg end = parameters[1];
  const Reg mask = code.copy(kZero);
  const auto gather = [&](Reg bits, const Address& address) {
    const Reg word = code.load(Lw, address);
    code.assign(bits, Or, bits, nonNegative ? word : code.op(Xor, word, code.op(Srai, word, 31)));
  };
  const auto scan = [&](int64_t words, const MachineBuilder::Body& body) {
    const Reg last = code.plus(end, -4 * words);
    code.when({Bgeu, last, next}, [&] {
      code.loop(100, [&] {
        body();
        code.advance(next, 4 * words);
        return Condition{Bgeu, last, next};
      });
    });
  };
  if (const int64_t words = kLargestGroup * code.isa().vectorBytes() / 4) {
    const Lanes lanes = Lanes::of(words, code.isa());
    const Reg masks = code.splat({lanes, 4}, kZero);
    scan(words, [&] { gather(masks, Address{next}.across(lanes, 4)); });
    code.move(mask, code.reduce(Vredor, masks, kZero));
  }
  for (const int words : {kUnroll, 1}) {
    scan(words, [&] {
      for (int index = 0; index < words; ++index) gather(mask, {next, 4 * index});
    });
  }
  code.when({Blt, mask}, [&] { code.leave(kZero); });
  if (code.isa().has("zbb")) return code.leave(code.plus(code.op(code.isa().xlen() == 64 ? Clzw : Clz, mask), -1));
  const Reg headroom = code.constant(31);
  code.when({Bne, mask}, [&] {
    code.loop(16, [&] {
      code.advance(headroom, -1);
      code.assign(mask, Srli, mask, 1);
      return Condition{Bne, mask};
    });
  });
  code.leave(headroom);
}

void writeShiftUp(MachineBuilder& code) {
  const std::vector<Reg> parameters = code.parameters(3);
  const Reg next = parameters[0];
  const Reg amount = parameters[2];
  const Reg saturated = code.copy(kZero);
  code.loop(100, [&] {
    const Reg word = code.load(Lw, {next});
    const Reg shifted = code.op(wordShiftLeft(code), word, amount);
    code.rarely({Bne, code.op(Sra, shifted, amount), word}, [&] {
      code.assign(shifted, Xor, code.op(Srai, word, 31), code.constant(INT32_MAX));
      code.move(saturated, code.constant(1));
    });
    code.store(Sw, shifted, {next});
    code.advance(next, 4);
    return Condition{Bne, next, parameters[1]};
  });
  code.leave(saturated);
}

}  // namespace

Reg headroomOf(MachineBuilder& code, Module& module, Reg words, int64_t count, bool nonNegative) {
  const Callee routine = module.helper(nonNegative ? "headroom_unsigned" : "headroom",
                                       "By how many bits the words from a0 up to a1 can all be shifted left.",
                                       [&](MachineBuilder& helper) { writeHeadroom(helper, nonNegative); });
  return code.call(routine, std::array{words, code.plus(words, 4 * count)});
}

Reg shiftUpSaturating(MachineBuilder& code, Module& module, Reg words, int64_t count, Reg amount) {
  const Callee routine =
      module.helper("shift_up", "Shifts the words from a0 up to a1 left by a2 bits; 1 if one saturated.", writeShiftUp);
  return code.call(routine, std::array{words, code.plus(words, 4 * count), amount});
}

}  // namespace onnx2rv::backend::q16
