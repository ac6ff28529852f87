// Gives each vector value an aligned group of registers. None is ever spilled, because the size of a register, and so
// of the stack, would depend on the core. The largest groups go first, which leaves the small ones the gaps.
#include <algorithm>
#include <map>

#include "backend/machine/live_ranges.h"
#include "backend/machine/passes.h"

namespace onnx2rv::backend {
namespace {

class GroupAllocator {
 public:
  GroupAllocator(const Routine& routine, const Isa& isa) {
    const LiveRanges ranges(routine);
    for (const auto& [id, type] : routine.vectorTypes) {
      if (!ranges.segments[id].empty()) values_[id] = {ranges.segments[id], type.registers(isa)};
    }
    int point = 0;
    for (const MachineBlock& block : routine.blocks) {
      for (const MachineInstruction& instruction : block.instructions) {
        noteConstraints(routine, instruction, point + 1);
        point += 2;
      }
    }
    busy_.resize(point);
  }

  /// Returns whether every value has found registers.
  bool placeAll() {
    std::vector<Value*> order;
    order.reserve(values_.size());
    for (auto& entry : values_) order.push_back(&entry.second);
    std::ranges::stable_sort(order, {}, [](const Value* value) {
      return std::tuple(!value->selects, -value->registers, value->segments.front().first);
    });
    return std::ranges::all_of(order, [&](Value* value) { return place(*value); });
  }

  Reg homeOf(Reg reg) const { return reg.isVector() ? Reg::physical(Bank::Vector, values_.at(reg.id).home) : reg; }

 private:
  struct Value {
    std::vector<Segment> segments;
    int registers = 1;
    /// Whether it is the mask of a merge, which must be in v0.
    bool selects = false;
    /// Values that it is copied to or from.
    std::vector<int> partners{};
    int home = -1;
  };

  void noteConstraints(const Routine& routine, const MachineInstruction& instruction, int writing) {
    const Reg result = instruction.result;
    if (!result.isVector()) return;
    if (instruction.form() == Form::VectorMerge) values_.at(instruction.sources[2].id).selects = true;
    for (const Reg source : instruction.sources) {
      if (!source.isVector()) continue;
      // Elements of another size are not read before they would be overwritten.
      if (routine.typeOf(source).elementBytes != routine.typeOf(result).elementBytes)
        values_.at(source.id).segments.push_back({writing, writing});
      if (!instruction.isMove()) continue;
      values_.at(source.id).partners.push_back(result.id);
      values_.at(result.id).partners.push_back(source.id);
    }
  }

  bool place(Value& value) {
    const auto forEachPoint = [&](const auto& action) {
      for (const Segment& segment : value.segments)
        std::for_each(busy_.begin() + segment.first, busy_.begin() + segment.last + 1, action);
    };
    uint32_t taken = 0;
    forEachPoint([&](uint32_t busy) { taken |= busy; });

    std::vector<int> candidates;
    if (!value.selects) {
      for (const int partner : value.partners) candidates.push_back(values_.at(partner).home);
      // The search goes from the top down, so that v0 stays free for masks.
      for (int home = kVectorRegisters - value.registers; home > 0; home -= value.registers) candidates.push_back(home);
    }
    candidates.push_back(0);
    const uint32_t group = (1U << value.registers) - 1;
    const auto free =
        std::ranges::find_if(candidates, [&](int home) { return home >= 0 && (taken & group << home) == 0; });
    if (free == candidates.end()) return false;
    value.home = *free;
    forEachPoint([&](uint32_t& busy) { busy |= group << value.home; });
    return true;
  }

  std::map<int, Value> values_;
  /// Each point of the routine has one bit here for each register.
  std::vector<uint32_t> busy_;
};

}  // namespace

bool allocateVectorRegisters(Routine& routine, const Isa& isa) {
  if (routine.vectorTypes.empty()) return true;
  GroupAllocator allocator(routine, isa);
  if (!allocator.placeAll()) return false;
  for (MachineBlock& block : routine.blocks) {
    for (MachineInstruction& instruction : block.instructions) {
      instruction.result = allocator.homeOf(instruction.result);
      for (Reg& source : instruction.sources) source = allocator.homeOf(source);
    }
  }
  return true;
}

}  // namespace onnx2rv::backend
