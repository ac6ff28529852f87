// A linear scan over live ranges with holes. A range that finds no free register takes one from lighter ranges, or is
// spilled itself. Spilled registers are rewritten to loads and stores around each use, and the scan starts again.
//
// Taking ranges in the order in which they start packs a tile's short-lived values without waste, so a tile may use
// every register while the state of the loops around it waits on the stack.
#include <limits>
#include <map>
#include <optional>
#include <unordered_map>

#include "backend/machine/live_ranges.h"
#include "backend/machine/passes.h"
#include "support/algorithms.h"
#include "support/error.h"
#include "support/rounding.h"

namespace onnx2rv::backend {
namespace {

constexpr double kUnspillable = std::numeric_limits<double>::infinity();

class Scan {
 public:
  /// Registers from `firstTemporary` on carry spilled values, and cannot be spilled again.
  Scan(const Routine& routine, const Isa& isa, int firstTemporary)
      : ranges_(routine),
        candidates_{allocatableRegisters(isa, Bank::Integer), allocatableRegisters(isa, Bank::Float)},
        registers_(routine.nextRegister) {
    weigh(routine, firstTemporary);
    for (int id = 0; id < kPhysicalRegisters; ++id) {
      registers_[id].weight = kUnspillable;
      occupy(id, Reg::physical(id));
    }
    std::vector<int> order;
    for (int id = kPhysicalRegisters; id < routine.nextRegister; ++id) {
      if (!ranges_.segments[id].empty()) order.push_back(id);
    }
    std::ranges::stable_sort(order, {}, [&](int id) { return ranges_.segments[id].front().first; });
    for (const int id : order) assign(id);
  }

  const std::vector<Reg>& spilled() const { return spilled_; }
  Reg homeOf(Reg reg) const { return reg ? registers_[reg.id].home : reg; }

 private:
  struct RegisterState {
    Bank bank = Bank::Integer;
    /// How often it is used, for its length.
    double weight = 0;
    Reg home{};
    /// Registers that it is copied to or from.
    std::vector<int> partners{};
  };

  struct Tenant {
    int last;
    int id;
  };

  void weigh(const Routine& routine, int firstTemporary) {
    for (const MachineBlock& block : routine.blocks) {
      for (const MachineInstruction& instruction : block.instructions) {
        const auto& [a, b, c] = instruction.sources;
        for (const Reg reg : {instruction.result, a, b, c}) {
          if (!reg) continue;
          registers_[reg.id].bank = reg.bank;
          registers_[reg.id].weight += block.frequency;
        }
        if (!instruction.isMove()) continue;
        registers_[instruction.result.id].partners.push_back(a.id);
        registers_[a.id].partners.push_back(instruction.result.id);
      }
    }
    for (int id = kPhysicalRegisters; id < routine.nextRegister; ++id) {
      int length = 0;
      for (const Segment& segment : ranges_.segments[id]) length += segment.last - segment.first + 1;
      registers_[id].weight = id >= firstTemporary || length <= 2 ? kUnspillable : registers_[id].weight / length;
    }
  }

  void occupy(int id, Reg home) {
    registers_[id].home = home;
    for (const Segment& segment : ranges_.segments[id]) tenants_[home.id][segment.first] = {segment.last, id};
  }

  /// The ranges in `home` that are in the way; with `any`, only the first.
  std::vector<int> conflicts(int id, Reg home, bool any) const {
    std::vector<int> found;
    const std::map<int, Tenant>& tenants = tenants_[home.id];
    for (const Segment& segment : ranges_.segments[id]) {
      for (auto next = tenants.upper_bound(segment.last); next != tenants.begin();) {
        const Tenant& tenant = (--next)->second;
        if (tenant.last < segment.first) break;
        appendOnce(found, tenant.id);
        if (any || registers_[tenant.id].weight == kUnspillable) return found;
      }
    }
    return found;
  }

  const std::vector<Reg>& candidatesFor(int id) const { return candidates_[static_cast<size_t>(registers_[id].bank)]; }

  bool takeFreeRegister(int id) {
    const auto take = [&](Reg home) {
      const bool free = conflicts(id, home, true).empty();
      if (free) occupy(id, home);
      return free;
    };
    for (const int partner : registers_[id].partners) {
      if (registers_[partner].home && take(registers_[partner].home)) return true;
    }
    return std::ranges::any_of(candidatesFor(id), take);
  }

  void assign(int id) {
    if (takeFreeRegister(id)) return;
    Reg cheapest;
    double leastWeight = registers_[id].weight;
    for (const Reg home : candidatesFor(id)) {
      double weight = 0;
      for (const int other : conflicts(id, home, false)) weight += registers_[other].weight;
      if (weight < leastWeight) {
        cheapest = home;
        leastWeight = weight;
      }
    }
    if (!cheapest) return spill(id);
    const std::vector<int> evicted = conflicts(id, cheapest, false);
    for (const int other : evicted) {
      for (const Segment& segment : ranges_.segments[other]) tenants_[cheapest.id].erase(segment.first);
      registers_[other].home = {};
    }
    occupy(id, cheapest);
    for (const int other : evicted) {
      if (!takeFreeRegister(other)) spill(other);
    }
  }

  void spill(int id) {
    ensure(registers_[id].weight != kUnspillable, "an instruction needs more registers than there are");
    spilled_.push_back({id, registers_[id].bank});
  }

  LiveRanges ranges_;
  std::array<std::vector<Reg>, 2> candidates_;
  std::vector<RegisterState> registers_;
  /// Each physical register has its tenants here, by their first point.
  std::array<std::map<int, Tenant>, kPhysicalRegisters> tenants_;
  std::vector<Reg> spilled_;
};

class Spiller {
 public:
  Spiller(Routine& routine, const Isa& isa, const std::vector<Reg>& spilled) : routine_(routine), isa_(isa) {
    for (const Reg reg : spilled) {
      const int bytes = registerBytes(isa, reg.bank);
      slots_[reg.id] = roundUp(routine.frameBytes, bytes);
      routine.frameBytes = slots_[reg.id] + bytes;
    }
  }

  void rewrite(MachineBlock& block) {
    output_.clear();
    for (MachineInstruction& instruction : block.instructions) {
      const size_t first = output_.size();
      std::string comment = std::exchange(instruction.comment, {});
      rewrite(std::move(instruction));
      output_[first].comment = std::move(comment);
    }
    block.instructions = std::move(output_);
  }

 private:
  bool isSpilled(Reg reg) const { return slots_.contains(reg.id); }

  void rewrite(MachineInstruction instruction) {
    const Reg result = instruction.result;
    const std::array<Reg, 3> sources = instruction.sources;
    if (instruction.isMove() && isSpilled(result) != isSpilled(sources[0])) {
      return isSpilled(result) ? access(Form::Store, sources[0], result) : access(Form::Load, result, sources[0]);
    }
    for (size_t index = 0; index < sources.size(); ++index) {
      if (!isSpilled(instruction.sources[index])) continue;
      const Reg temporary = routine_.newRegister(sources[index].bank);
      access(Form::Load, temporary, sources[index]);
      std::ranges::replace(instruction.sources, sources[index], temporary);
    }
    if (isSpilled(result)) instruction.result = routine_.newRegister(result.bank);
    const Reg computed = instruction.result;
    output_.push_back(std::move(instruction));
    if (isSpilled(result)) access(Form::Store, computed, result);
  }

  void access(Form form, Reg reg, Reg spilled) {
    Reg base = kStackPointer;
    int64_t offset = slots_.at(spilled.id);
    if (!fitsImmediate(offset)) {
      const int64_t pages = (offset + 2048) >> 12;
      base = routine_.newRegister(Bank::Integer);
      output_.push_back({Opcode::Lui, base, {}, pages});
      output_.push_back({Opcode::Add, base, {base, kStackPointer}});
      offset -= pages << 12;
    }
    const int bytes = registerBytes(isa_, reg.bank);
    if (form == Form::Load) return output_.push_back({loadOpcode(reg.bank, bytes), reg, {base}, offset});
    output_.push_back({storeOpcode(reg.bank, bytes), {}, {base, reg}, offset});
  }

  Routine& routine_;
  const Isa& isa_;
  std::unordered_map<int, int64_t> slots_;
  std::vector<MachineInstruction> output_;
};

void moveIn(MachineBlock& block, const Scan& scan) {
  for (MachineInstruction& instruction : block.instructions) {
    instruction.result = scan.homeOf(instruction.result);
    for (Reg& source : instruction.sources) source = scan.homeOf(source);
  }
  block.eraseIf([](const MachineInstruction& move) { return move.isMove() && move.result == move.sources[0]; });
}

}  // namespace

void allocateRegisters(Routine& routine, const Isa& isa) {
  const int firstTemporary = routine.nextRegister;
  for (;;) {
    const Scan scan(routine, isa, firstTemporary);
    if (scan.spilled().empty()) {
      for (MachineBlock& block : routine.blocks) moveIn(block, scan);
      return;
    }
    Spiller spiller(routine, isa, scan.spilled());
    for (MachineBlock& block : routine.blocks) spiller.rewrite(block);
  }
}

}  // namespace onnx2rv::backend
