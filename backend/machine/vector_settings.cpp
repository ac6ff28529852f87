// Generators never write a vsetvli. The types of an instruction's operands say what it needs, and this pass sets that
// wherever it may not hold already.
#include <optional>
#include <span>

#include "backend/machine/passes.h"
#include "support/algorithms.h"

namespace onnx2rv::backend {
namespace {

/// The vector unit's setting is the type of the vectors that it works on; nothing, where that is not known.
using Setting = std::optional<VectorType>;

class SettingsPass {
 public:
  SettingsPass(Routine& routine, const Isa& isa)
      : routine_(routine), isa_(isa), successors_(routine.successors()), wantedAtEnd_(routine.blocks.size()) {}

  void run() {
    hoistOutOfLoops();
    const std::vector<Setting> entries = settingsAtEntry();
    for (size_t index = 0; index < routine_.blocks.size(); ++index) {
      std::vector<MachineInstruction> rewritten;
      walk(index, entries[index], &rewritten);
      routine_.blocks[index].instructions = std::move(rewritten);
    }
  }

 private:
  /// A mask's type stands for any element size at those lanes.
  Setting needOf(const MachineInstruction& instruction) const {
    const OpcodeFacts& facts = factsOf(instruction.opcode);
    if (!facts.isVector() || instruction.isMove()) return std::nullopt;
    const bool fromResult = instruction.result.isVector() && facts.sizing != Sizing::OfSource;
    const VectorType& type =
        routine_.typeOf(fromResult ? instruction.result : *std::ranges::find_if(instruction.sources, &Reg::isVector));
    if (facts.sizing == Sizing::Own) return type.withElements(0);
    return type.withElements(facts.sizing == Sizing::Widening ? type.elementBytes / 2 : type.elementBytes);
  }

  static bool satisfies(const Setting& setting, const VectorType& need) {
    return setting && setting->lanes == need.lanes && (need.isMask() || setting->elementBytes == need.elementBytes);
  }

  /// What the first vector instruction needs. Where it leaves the element size open, the next ones choose.
  Setting firstNeedOf(std::span<const MachineInstruction> instructions) const {
    Setting first;
    for (const MachineInstruction& instruction : instructions) {
      const Setting need = needOf(instruction);
      if (!need) continue;
      if (first && first->lanes != need->lanes) break;
      first = need;
      if (!first->isMask()) return first;
    }
    return first ? Setting(first->withElements(1)) : first;
  }

  /// Returns the setting at the block's end. With `output`, writes the block there, settings included.
  Setting walk(size_t index, Setting setting, std::vector<MachineInstruction>* output) {
    const std::span<const MachineInstruction> instructions = routine_.blocks[index].instructions;
    const auto change = [&](const Setting& wanted) {
      if (output != nullptr) emitSetting(*output, setting, *wanted);
      setting = wanted;
    };
    for (size_t position = 0; position < instructions.size(); ++position) {
      const MachineInstruction& instruction = instructions[position];
      const Setting need = needOf(instruction);
      if (need && !satisfies(setting, *need)) change(firstNeedOf(instructions.subspan(position)));
      if (output != nullptr) output->push_back(instruction);
      const bool recounts = setting && instruction.result && instruction.result == setting->lanes.counter;
      if (recounts || instruction.opcode == Opcode::Call) setting.reset();
    }
    if (wantedAtEnd_[index] && setting != wantedAtEnd_[index]) change(wantedAtEnd_[index]);
    return setting;
  }

  /// A loop of one block that ends in the setting that it starts with has that made before it.
  void hoistOutOfLoops() {
    for (size_t before = 0; before < successors_.size(); ++before) {
      const std::vector<MachineInstruction>& entry = routine_.blocks[before].instructions;
      if (successors_[before].size() != 1 || (!entry.empty() && entry.back().form() == Form::Jump)) continue;
      const size_t loop = successors_[before][0];
      const std::vector<MachineInstruction>& body = routine_.blocks[loop].instructions;
      const Setting need = firstNeedOf(body);
      if (!need || !contains(successors_[loop], loop) || walk(loop, need, nullptr) != need) continue;
      const Reg counter = need->lanes.counter;
      if (!counter || std::ranges::find(body, counter, &MachineInstruction::result) == body.end())
        wantedAtEnd_[before] = need;
    }
  }

  std::vector<Setting> settingsAtEntry() {
    std::vector<Setting> entries(routine_.blocks.size());
    std::vector<bool> reached(entries.size());
    reached[0] = true;
    for (std::vector<size_t> pending{0}; !pending.empty();) {
      const size_t index = pending.back();
      pending.pop_back();
      const Setting atEnd = walk(index, entries[index], nullptr);
      for (const size_t next : successors_[index]) {
        if (reached[next] && (!entries[next] || entries[next] == atEnd)) continue;
        entries[next] = reached[next] ? std::nullopt : atEnd;
        reached[next] = true;
        pending.push_back(next);
      }
    }
    return entries;
  }

  void emitSetting(std::vector<MachineInstruction>& output, const Setting& current, const VectorType& wanted) {
    const Lanes& lanes = wanted.lanes;
    const auto log2 = [](int64_t power) { return std::countr_zero(static_cast<uint64_t>(power)); };
    VectorSetting fields{.elementBytes = wanted.elementBytes,
                         .groupLog2 = log2(lanes.capacity * wanted.elementBytes) - log2(isa_.vectorBytes())};
    Reg count = lanes.counter;
    if (current && current->lanes == lanes) {
      count = kZero;  // which keeps the length
    } else if (!count && lanes.count <= VectorSetting::kLongestImmediate) {
      fields.length = lanes.count;
      return output.push_back({Opcode::Vsetivli, {}, {}, fields.pack()});
    } else if (!count) {
      count = routine_.newRegister(Bank::Integer);
      output.push_back({Opcode::Addi, count, {kZero}, lanes.count});
    }
    output.push_back({Opcode::Vsetvli, {}, {count}, fields.pack()});
  }

  Routine& routine_;
  const Isa& isa_;
  std::vector<std::vector<size_t>> successors_;
  std::vector<Setting> wantedAtEnd_;
};

}  // namespace

void addVectorSettings(Routine& routine, const Isa& isa) {
  if (!routine.vectorTypes.empty()) SettingsPass(routine, isa).run();
}

}  // namespace onnx2rv::backend
