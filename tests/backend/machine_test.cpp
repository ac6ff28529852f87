// The passes over machine code. scalar_test.cpp runs what the allocator spills.
#include "backend/machine/builder.h"
#include "backend/machine/passes.h"
#include "tests/support/checks.h"

namespace onnx2rv::tests {
namespace {

using namespace backend;
using enum Opcode;

TEST(MachineVerifier, HoldsInstructionsToTheIsa) {
  const auto expect = [](const MachineInstruction& instruction, std::string_view refusing, std::string_view words,
                         std::string_view accepting = {}) {
    const Routine routine{.blocks = {{0, 1, false, {instruction}}}};
    EXPECT_TRUE(failsWith<InternalError>(words, [&] { verify(routine, Isa::parse(refusing)); })) << words;
    if (!accepting.empty()) {
      EXPECT_NO_THROW(verify(routine, Isa::parse(accepting))) << words;
    }
  };
  const Reg a0 = Reg::argument(Bank::Integer, 0);
  expect({Mul, a0, {a0, a0}}, "rv32i", "the extension is missing", "rv32i_zmmul");
  expect({Div, a0, {a0, a0}}, "rv32i_zmmul", "the extension is missing", "rv32im");
  expect({Addw, a0, {a0, a0}}, "rv32i", "it needs RV64", "rv64i");
  expect({Slli, a0, {a0}, 32}, "rv32i", "the immediate is out of range", "rv64i");
  expect({Slliw, a0, {a0}, 32}, "rv64i", "the immediate is out of range");
  expect({Lw, a0, {a0}, 2048}, "rv32i", "the immediate is out of range");
  expect({Add, a0, {a0, Reg::physical(16)}}, "rv32e", "no such register", "rv32i");
  expect({Add, a0, {a0, Reg{kPhysicalRegisters}}}, "rv32i", "no such register");
  expect({FaddS, a0, {a0, a0}}, "rv32if", "the wrong bank");
}

/// Loads `count` words before it stores any.
Routine allocatedCopy(const Isa& isa, int count) {
  MachineBuilder code(isa);
  const Reg base = code.parameters(1)[0];
  std::vector<Reg> words;
  words.reserve(count);
  for (int index = 0; index < count; ++index) words.push_back(code.load(Lw, {base, 4 * index}));
  for (int index = 0; index < count; ++index) code.store(Sw, words[count - 1 - index], {base, 4 * index});
  code.leave();
  Routine routine = std::move(code).finish();
  allocateRegisters(routine, isa);
  verify(routine, isa);
  return routine;
}

TEST(RegisterAllocator, SpillsOnlyWhatDoesNotFit) {
  for (const std::string_view march : {"rv32e", "rv32i", "rv64i"}) {
    const Isa isa = Isa::parse(march);
    // One register holds the address.
    const int room = static_cast<int>(allocatableRegisters(isa, Bank::Integer).size()) - 1;
    EXPECT_EQ(allocatedCopy(isa, room).frameBytes, 0) << march;
    const int64_t spilled = allocatedCopy(isa, room + 10).frameBytes / isa.wordBytes();
    EXPECT_GE(spilled, 10) << march;
    EXPECT_LE(spilled, 12) << march;
  }
}

}  // namespace
}  // namespace onnx2rv::tests
