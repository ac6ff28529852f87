// The decoder against GNU as, and the model of a pipeline against sums done by hand.
#include <algorithm>

#include "backend/machine/pipeline.h"

#include "sim/cycle_estimate.h"
#include "tests/backend/assembler.h"
#include "tests/support/checks.h"

namespace onnx2rv::tests {
namespace {

using namespace backend;
using enum Opcode;

TEST(Decoder, ReadsBackEveryRow) {
  std::vector<BareInstruction> instructions;
  for (const OpcodeFacts& row : allOpcodes())
    std::ranges::copy(examplesOf(row, {8, 16, 24, 31}), std::back_inserter(instructions));
  // These are two instructions each.
  std::erase_if(instructions, std::mem_fn(&BareInstruction::takesSymbol));
  std::vector<Listing> listings;
  std::ranges::transform(instructions, std::back_inserter(listings), alone);
  const auto decoded = decode(assembled(assemblyOf(listings), "rv64gv_zfhmin_zba_zbb"), Isa::parse("rv64gv"));
  ASSERT_EQ(decoded.size(), instructions.size());
  for (size_t index = 0; index < decoded.size(); ++index) {
    const BareInstruction& written = instructions[index];
    SCOPED_TRACE(factsOf(written.opcode).mnemonic);
    EXPECT_EQ(decoded[index].opcode, written.opcode);
    EXPECT_EQ(decoded[index].immediate, written.immediate);
    EXPECT_TRUE(decoded[index].result == written.result || (!written.result && decoded[index].result == kZero));
    EXPECT_TRUE(decoded[index].sources == written.sources || written.opcode == Return);
  }
}

TEST(Decoder, ExpandsCompressedInstructions) {
  const std::string common =
      "addi a0, sp, 8; addi t1, t1, 1; li t2, 3; addi sp, sp, 64; lui t3, 1; slli t4, t4, 1; srli a1, a1, 1;"
      "srai a2, a2, 1; andi a3, a3, 1; sub s0, s0, a5; xor s1, s1, a4; or a0, a0, a3; and a1, a1, a2; add t0, t0, t6;"
      "add t5, zero, s7; lw a0, 4(a1); sw a2, 4(a3); lw t0, 4(sp); sw t1, 4(sp); fld fa0, 8(a1); fsd fa2, 8(a3);"
      "fld ft0, 8(sp); fsd ft1, 8(sp); 1: beqz a0, 1b; bnez s1, 1b; j 1b; jalr t0; ret;";
  for (const auto& [march, own] : std::vector<std::pair<std::string, std::string>>{
           {"rv32g", "flw fa0, 4(a1); fsw fa2, 4(a3); flw ft0, 4(sp); fsw ft1, 4(sp); nop"},
           {"rv64g",
            "ld a0, 8(a1); sd a2, 8(a3); ld t0, 8(sp); sd t1, 8(sp); addiw t0, t0, 1; addw a0, a0, a1; subw a2, a2, "
            "a3; nop"}}) {
    const Bytes compressed = assembled(common + own, march + "c");
    const auto actual = decode(compressed, Isa::parse(march));
    const auto expected = decode(assembled(common + own, march), Isa::parse(march));
    ASSERT_EQ(compressed.size(), 2 * expected.size());
    for (size_t index = 0; index < expected.size(); ++index) {
      const auto fieldsOf = [](const BareInstruction& it) { return std::tie(it.opcode, it.result, it.sources); };
      EXPECT_TRUE(fieldsOf(actual[index]) == fieldsOf(expected[index])) << march << ", instruction " << index;
    }
  }
}

TEST(Decoder, TellsTheCompressedCallOfRv32FromTheSumOfRv64) {
  const Bytes code = assembled("1: c.jal 1b", "rv32ic");
  EXPECT_TRUE(decode(code, Isa::parse("rv32ic")).at(0).result == kReturnAddress);
  EXPECT_EQ(decode(code, Isa::parse("rv64ic")).at(0).opcode, Addiw);
}

TEST(Pipeline, ChargesWhatTheManualSays) {
  const Isa isa = Isa::parse("rv64gcv");
  for (const auto& [text, cycles] : std::vector<std::pair<std::string, int64_t>>{
           {"add a0, a1, a2; add a0, a0, a0", 2},
           {"lw a0, 0(a1); add a0, a0, a0", 3},
           {"lw a0, 0(a1); add a2, a2, a2; add a0, a0, a0", 3},
           {"mul a0, a1, a2; add a0, a0, a0", 4},
           {"mulhsu a0, a1, a2; add a0, a0, a0", 4},
           {"fnmsub.s fa0, fa1, fa2, fa3; fmadd.s fa0, fa1, fa2, fa0", 5},
           {"flw fa0, 0(a1); add a0, a0, a0", 2},
           {"div a0, a1, a2; add a3, a3, a3", 21},
           {"vsetivli zero, 16, e32, m4, ta, ma; vadd.vv v0, v4, v8; vadd.vv v4, v4, v8", 9},
           {"vsetivli zero, 16, e16, m2, ta, ma; vwmacc.vx v4, a0, v2", 5},
           {"vsetivli zero, 16, e32, m4, ta, ma; vle8.v v1, (a0); vsext.vf4 v4, v1", 9},
           {"vsetivli zero, 13, e32, m4, ta, ma; vlse32.v v4, (a0), a1", 14}}) {
    Pipeline pipeline(Target{isa});
    for (const BareInstruction& instruction : decode(assembled(text, "rv64gv"), isa)) pipeline.issue(instruction);
    EXPECT_EQ(pipeline.cycle(), cycles) << text;
  }
}

TEST(CycleEstimate, CarriesResultsAndSettingsAlongEdges) {
  const sim::Trace loop{{{0, assembled("vsetivli zero, 8, e32, m2, ta, ma; mul a0, a0, a0", "rv64gv")},
                         {8, assembled("1: add a1, a1, a0; vadd.vv v2, v4, v6; bne a1, a2, 1b", "rv64gv")},
                         {20, assembled("ret", "rv64gv")}},
                        {{std::nullopt, 0, 1}, {0, 1, 1}, {1, 1, 9}, {1, 2, 1}}};
  const Isa isa = Isa::parse("rv64gcv");
  // The first iteration waits for the product, and the others pay for the branch.
  EXPECT_EQ(sim::estimateEdgeCycles(loop, {isa}), (std::vector<int64_t>{2, 2 + 4, 2 + 4, 1}));
  EXPECT_EQ(sim::estimateCycles({.harts = {{}, loop, loop}}, {isa}), 2 + 10 * 6 + 1);
}

}  // namespace
}  // namespace onnx2rv::tests
