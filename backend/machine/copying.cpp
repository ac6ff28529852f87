#include "backend/machine/copying.h"

#include "support/rounding.h"

namespace onnx2rv::backend {

void emitWordCopy(MachineBuilder& code, Reg to, Reg from, int64_t bytes, int64_t unroll) {
  const Reg source = code.copy(from);
  const Reg target = code.copy(to);
  // The scheduler moves no load above a store, so the loads go first.
  const auto copyWords = [&](int64_t count) {
    std::vector<Reg> words(count);
    for (int64_t index = 0; index < count; ++index) words[index] = code.load(Opcode::Lw, {source, 4 * index});
    for (int64_t index = 0; index < count; ++index) code.store(Opcode::Sw, words[index], {target, 4 * index});
  };
  const int64_t words = ceilDivide(bytes, 4);
  code.sweep(source, 4 * unroll, words / unroll, [&] {
    copyWords(unroll);
    code.advance(target, 4 * unroll);
  });
  copyWords(words % unroll);
}

void emitPrefetch(MachineBuilder& code, Reg from, int64_t bytes, int64_t lineBytes, int64_t unroll) {
  if (bytes == 0) return;
  const Reg source = code.copy(from);
  // A load whose result nothing uses would be removed, so the bytes are summed and the sum is stored.
  const Reg sum = code.copy(kZero);
  const auto touchLines = [&](int64_t count) {
    for (int64_t index = 0; index < count; ++index)
      code.assign(sum, Opcode::Add, sum, code.load(Opcode::Lbu, {source, index * lineBytes}));
  };
  const int64_t lines = ceilDivide(bytes, lineBytes);
  code.sweep(source, unroll * lineBytes, lines / unroll, [&] { touchLines(unroll); });
  touchLines(lines % unroll);
  code.store(Opcode::Sw, sum, code.temporary());
}

}  // namespace onnx2rv::backend
