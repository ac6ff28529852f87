#include "backend/machine/passes.h"
#include "support/error.h"

namespace onnx2rv::backend {
namespace {

bool immediateFits(const MachineInstruction& instruction, const Isa& isa) {
  const int64_t value = instruction.immediate;
  if (const OpcodeFacts& facts = factsOf(instruction.opcode); facts.isVector())
    return value == 0 || facts.form == Form::VectorSetting || facts.takesVectorImmediate(value);
  switch (instruction.opcode) {
    case Opcode::Lui: return value >= 0 && value <= 0xfffff;
    case Opcode::Slli:
    case Opcode::Srli:
    case Opcode::Srai: return value >= 0 && value < isa.xlen();
    case Opcode::Slliw:
    case Opcode::Srliw:
    case Opcode::Sraiw: return value >= 0 && value < 32;
    default: return instruction.transfersControl() || fitsImmediate(value);
  }
}

bool exists(Reg reg, const Isa& isa) {
  if (!reg) return true;
  if (reg.isVirtual()) return false;
  if (reg.isVector()) return isa.vectorBytes() > 0;
  return reg.bank == Bank::Float ? isa.floatBytes() > 0 : !isa.isEmbedded() || reg.id < 16;
}

}  // namespace

void verify(const Routine& routine, const Isa& isa) {
  for (const MachineBlock& block : routine.blocks) {
    for (const MachineInstruction& instruction : block.instructions) {
      const OpcodeFacts& facts = factsOf(instruction.opcode);
      const auto check = [&](bool holds, std::string_view what) {
        if (!holds) bug(fmt::format("{} on {}: {}", facts.mnemonic, isa.name(), what));
      };
      check(facts.extension.empty() || isa.has(facts.extension), "the extension is missing");
      check(!facts.rv64Only || isa.xlen() == 64, "it needs RV64");
      check(immediateFits(instruction, isa), "the immediate is out of range");
      check(!instruction.result || instruction.result.bank == facts.resultBank, "the result is in the wrong bank");
      const auto& [a, b, c] = instruction.sources;
      for (const Reg reg : {instruction.result, a, b, c}) check(exists(reg, isa), "there is no such register");
    }
  }
}

}  // namespace onnx2rv::backend
