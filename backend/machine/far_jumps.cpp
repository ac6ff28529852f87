// The assembler makes a far branch of a branch and a jump, but a jump reaches only 1 MiB. Beyond that it takes a
// register for the address, which is the jump's result here, so that the allocator finds one.
#include <algorithm>
#include <cstdlib>

#include "backend/machine/builder.h"
#include "backend/machine/passes.h"

namespace onnx2rv::backend {
namespace {

/// This leaves 64 bytes for each, which is more than it can become with all of its registers spilled.
constexpr int64_t kInstructionsInReach = 16384;

/// How many instructions are printed before each label.
std::unordered_map<Label, int64_t> positionsOf(const Routine& routine) {
  std::unordered_map<Label, int64_t> positions;
  int64_t position = 0;
  for (const bool cold : {false, true}) {
    for (const MachineBlock& block : routine.blocks) {
      if (block.cold != cold) continue;
      positions[block.label] = position;
      position += std::ssize(block.instructions);
    }
  }
  return positions;
}

}  // namespace

void lengthenFarJumps(Routine& routine) {
  const std::unordered_map<Label, int64_t> positions = positionsOf(routine);
  Label lastLabel = std::ranges::max_element(routine.blocks, {}, &MachineBlock::label)->label;
  std::vector<MachineBlock> blocks;
  for (MachineBlock& original : routine.blocks) {
    MachineBlock& block = blocks.emplace_back(std::move(original));
    if (block.instructions.empty()) continue;
    MachineInstruction& last = block.instructions.back();
    if (last.form() != Form::Branch && last.form() != Form::Jump) continue;
    const int64_t end = positions.at(block.label) + std::ssize(block.instructions);
    if (std::abs(positions.at(static_cast<Label>(last.immediate)) - end) < kInstructionsInReach) continue;
    if (last.form() == Form::Jump) {
      last.result = routine.newRegister(Bank::Integer);
      continue;
    }
    MachineBlock detour{++lastLabel, block.frequency, block.cold};
    MachineBlock after{++lastLabel, block.frequency, block.cold};
    detour.instructions.push_back({Opcode::Jump, routine.newRegister(Bank::Integer), {}, last.immediate});
    last.opcode = (!Condition{last.opcode, {}}).branch;
    last.immediate = after.label;
    blocks.push_back(std::move(detour));
    blocks.push_back(std::move(after));
  }
  routine.blocks = std::move(blocks);
}

}  // namespace onnx2rv::backend
