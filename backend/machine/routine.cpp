#include "backend/machine/routine.h"

#include <unordered_map>

namespace onnx2rv::backend {
namespace {

constexpr RegisterSet kFloatRegisters(0xffffffff'00000000);

}  // namespace

RegisterSet callerSavedRegisters(const Isa& isa) {
  // ra, t0-t2, a0-a7, t3-t6; ft0-ft7, fa0-fa7, ft8-ft11; v0-v31
  const RegisterSet always = RegisterSet(0xf003fcff'f003fce2) | RegisterSet().set() << 64;
  return isa.abi().floatBytes == 0 ? always | kFloatRegisters : always;
}

RegisterSet overwrittenByForeignCalls(const Isa& isa) {
  const RegisterSet callerSaved = callerSavedRegisters(isa);
  return isa.abi().floatBytes < isa.floatBytes() ? callerSaved | kFloatRegisters : callerSaved;
}

std::vector<Reg> allocatableRegisters(const Isa& isa, Bank bank) {
  std::vector<Reg> registers;
  if (bank == Bank::Float && isa.floatBytes() == 0) return registers;
  const int count = isa.isEmbedded() ? 16 : 32;
  registers.reserve(count);
  const auto offer = [&](int first, int last) {
    for (int id = first; id <= last; ++id) {
      if (id < count) registers.push_back(Reg::physical(id + (bank == Bank::Float ? 32 : 0)));
    }
  };
  // Those with compressed encodings first, and those that the entry point would have to save last.
  offer(10, 17);
  offer(bank == Bank::Float ? 0 : 5, 7);
  offer(28, 31);
  offer(8, 9);
  offer(18, 27);
  if (bank == Bank::Integer) offer(1, 1);
  return registers;
}

bool MachineInstruction::isMove() const {
  if (opcode == Opcode::Addi) return immediate == 0 && sources[0] != kZero && sources[0] != kStackPointer;
  if (result.isVector() && sizeAmong(Opcode::Vmv1r, opcode)) return true;
  return (opcode == Opcode::FsgnjS || opcode == Opcode::FsgnjD) && sources[0] == sources[1];
}

bool MachineInstruction::transfersControl() const {
  return form() == Form::Branch || form() == Form::Jump || form() == Form::Return || form() == Form::Call;
}

MachineInstruction moveInstruction(const Isa& isa, Reg to, Reg from) {
  if (to.bank == Bank::Integer) return {Opcode::Addi, to, {from}};
  return {atWidth(Opcode::FsgnjS, isa.floatBytes()), to, {from, from}};
}

void MachineBlock::eraseIf(const std::function<bool(const MachineInstruction&)>& unwanted) {
  for (size_t index = 0; index + 1 < instructions.size(); ++index) {
    std::string& next = instructions[index + 1].comment;
    if (next.empty() && unwanted(instructions[index])) next = instructions[index].comment;
  }
  std::erase_if(instructions, unwanted);
}

std::vector<std::vector<size_t>> Routine::successors() const {
  std::unordered_map<Label, size_t> indexOf;
  for (size_t index = 0; index < blocks.size(); ++index) indexOf[blocks[index].label] = index;
  std::vector<std::vector<size_t>> result(blocks.size());
  for (size_t index = 0; index < blocks.size(); ++index) {
    const MachineBlock& block = blocks[index];
    const Form last = block.instructions.empty() ? Form::Binary : block.instructions.back().form();
    if (last == Form::Branch || last == Form::Jump) {
      result[index].push_back(indexOf.at(static_cast<Label>(block.instructions.back().immediate)));
    }
    if (last == Form::Jump || last == Form::Return) continue;
    size_t next = index + 1;
    while (next < blocks.size() && blocks[next].cold != block.cold) ++next;
    if (next < blocks.size()) result[index].push_back(next);
  }
  return result;
}

}  // namespace onnx2rv::backend
