#include <algorithm>

#include "backend/machine/passes.h"
#include "support/rounding.h"

namespace onnx2rv::backend {
namespace {

using Sequence = std::vector<MachineInstruction>;

/// Moves the stack pointer in aligned steps that need no register.
void adjustStack(Sequence& code, int64_t bytes) {
  constexpr int64_t kLargestStep = 2032;
  while (bytes != 0) {
    const int64_t step = std::clamp(bytes, -kLargestStep, kLargestStep);
    code.push_back({Opcode::Addi, kStackPointer, {kStackPointer}, step});
    bytes -= step;
  }
}

RegisterSet overwrittenBy(const Routine& routine) {
  RegisterSet overwritten;
  for (const MachineBlock& block : routine.blocks) {
    for (const MachineInstruction& instruction : block.instructions) {
      overwritten |= instruction.clobbers;
      if (instruction.result) overwritten.set(instruction.result.id);
    }
  }
  return overwritten;
}

}  // namespace

RegisterSet addFrame(Routine& routine, const Isa& isa) {
  const RegisterSet overwritten = overwrittenBy(routine);
  RegisterSet saved = routine.exported ? overwritten & ~callerSavedRegisters(isa) : RegisterSet();
  saved[kReturnAddress.id] = overwritten[kReturnAddress.id];

  // In a large frame the saved registers would be out of an offset's reach, so the stack moves in two steps.
  const int64_t alignment = isa.isEmbedded() ? 4 : 16;
  const int64_t below = routine.frameBytes > 1024 ? roundUp(routine.frameBytes, alignment) : 0;
  int64_t offset = below > 0 ? 0 : routine.frameBytes;
  Sequence saves;
  Sequence restores;
  for (int id = 0; id < kPhysicalRegisters; ++id) {
    if (!saved[id]) continue;
    const Reg reg = Reg::physical(id);
    const int bytes = registerBytes(isa, reg.bank);
    offset = roundUp(offset, bytes);
    saves.push_back({storeOpcode(reg.bank, bytes), {}, {kStackPointer, reg}, offset});
    restores.push_back({loadOpcode(reg.bank, bytes), reg, {kStackPointer}, offset});
    offset += bytes;
  }
  const int64_t above = roundUp(offset, alignment);
  routine.frameBytes = below + above;

  Sequence prologue;
  adjustStack(prologue, -above);
  prologue.insert(prologue.end(), saves.begin(), saves.end());
  adjustStack(prologue, -below);
  Sequence epilogue;
  adjustStack(epilogue, below);
  epilogue.insert(epilogue.end(), restores.begin(), restores.end());
  adjustStack(epilogue, above);

  Sequence& entry = routine.blocks[0].instructions;
  entry.insert(entry.begin(), prologue.begin(), prologue.end());
  for (MachineBlock& block : routine.blocks) {
    Sequence& code = block.instructions;
    if (!code.empty() && code.back().opcode == Opcode::Return)
      code.insert(code.end() - 1, epilogue.begin(), epilogue.end());
  }
  return overwritten & ~saved;
}

}  // namespace onnx2rv::backend
