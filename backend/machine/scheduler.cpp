// A list scheduler for a single-issue, in-order core. It keeps the generator's order, except that where the next
// instruction would wait for an operand, it brings forward one that would not, if there is a register for its result.
#include <deque>
#include <numeric>
#include <utility>

#include "backend/machine/live_ranges.h"
#include "backend/machine/passes.h"
#include "support/algorithms.h"

namespace onnx2rv::backend {
namespace {

/// How far ahead it looks. This bounds its time, and how far a value's life can be stretched.
constexpr size_t kWindow = 24;
constexpr size_t kLongBlock = 96;
constexpr int64_t kSpillsToTry = 2;
/// A spill must save this many cycles: it costs a load for each use, and a store for each change.
constexpr int64_t kStallsPerSpill = 16;

/// Nothing crosses a transfer of control, or the physical registers that are set up around one.
bool isBarrier(const MachineInstruction& instruction) {
  const auto isFixed = [](Reg reg) { return reg && !reg.isVirtual() && reg != kZero && reg != kStackPointer; };
  return instruction.transfersControl() || isFixed(instruction.result) ||
         std::ranges::any_of(instruction.sources, isFixed);
}

bool mustFollow(const MachineInstruction& later, const MachineInstruction& earlier) {
  if (earlier.result && (contains(later.sources, earlier.result) || later.result == earlier.result)) return true;
  if (later.result && contains(earlier.sources, later.result)) return true;
  const OpcodeFacts& first = factsOf(earlier.opcode);
  const OpcodeFacts& second = factsOf(later.opcode);
  // Vectors cannot be spilled, so their lives stay as the generator planned them.
  if (first.isVector() && second.isVector()) return true;
  return (first.stores() && (second.loads() || second.stores())) || (first.loads() && second.stores());
}

class Scheduler {
 public:
  Scheduler(const Routine& routine, const Target& target)
      : core_(target.core),
        ranges_(routine),
        available_{std::ssize(allocatableRegisters(target.isa, Bank::Integer)),
                   std::ssize(allocatableRegisters(target.isa, Bank::Float)), kVectorRegisters},
        registers_(routine.nextRegister) {
    for (const MachineBlock& block : routine.blocks) {
      for (const MachineInstruction& instruction : block.instructions) {
        forEachSource(instruction,
                      [&](RegisterState& state, Reg) { state.hottest = std::max(state.hottest, block.frequency); });
      }
    }
  }

  void run(MachineBlock& block, size_t blockIndex) {
    const bool isLong = block.instructions.size() >= kLongBlock;
    const States before = isLong ? statesIn(block, blockIndex) : States();
    Order order = orderOf(block, blockIndex);
    // Where registers are so short that it stalls throughout, it pays to push a few pointers out to the stack.
    if (isLong && order.stalls > kStallsPerSpill * kSpillsToTry) {
      const States after = statesIn(block, blockIndex);
      restore(before);
      borrowed_ = kSpillsToTry;
      Order roomier = orderOf(block, blockIndex);
      borrowed_ = 0;
      if (roomier.stalls + kStallsPerSpill * kSpillsToTry < order.stalls) {
        order = std::move(roomier);
      } else {
        restore(after);
      }
    }
    block.instructions = std::move(order.instructions);
    foreseeSpills(block, blockIndex, order.peak);
  }

 private:
  struct RegisterState {
    /// The frequency of the busiest block that reads it.
    double hottest = 0;
    int64_t readyAt = 0;
    int readsLeft = 0;
    bool live = false;
    bool liveOut = false;
    /// A busier block has left no register for it.
    bool spilled = false;
  };

  struct Order {
    std::vector<MachineInstruction> instructions;
    int64_t stalls = 0;
    /// The most live registers, by bank.
    std::array<int64_t, 3> peak{};
  };

  using States = std::vector<std::pair<Reg, RegisterState>>;

  void save(States& states, const MachineInstruction& instruction) {
    forEachSource(instruction, [&](RegisterState& state, Reg reg) { states.emplace_back(reg, state); });
    if (instruction.result.isVirtual()) states.emplace_back(instruction.result, registers_[instruction.result.id]);
  }

  /// Returns the states of all the registers that ordering the block touches.
  States statesIn(const MachineBlock& block, size_t blockIndex) {
    States states;
    for (const MachineInstruction& instruction : block.instructions) save(states, instruction);
    for (const auto* live : {&ranges_.liveIn[blockIndex], &ranges_.liveOut[blockIndex]}) {
      for (const Reg reg : *live) states.emplace_back(reg, registers_[reg.id]);
    }
    return states;
  }

  void restore(const States& states) {
    for (const auto& [reg, state] : states) registers_[reg.id] = state;
  }

  Order orderOf(const MachineBlock& block, size_t blockIndex) {
    enter(block, blockIndex);
    Order order{.instructions = {}, .peak = pressure_};
    std::vector<MachineInstruction> waiting = block.instructions;
    std::deque<MachineInstruction*> window;
    for (auto next = waiting.begin(); next != waiting.end() || !window.empty();) {
      for (; next != waiting.end() && window.size() < kWindow; ++next) window.push_back(&*next);
      const auto chosen = window.begin() + static_cast<ptrdiff_t>(choose(window));
      order.stalls += readyAt(**chosen) - cycle_;
      issue(**chosen);
      for (size_t bank = 0; bank < pressure_.size(); ++bank)
        order.peak[bank] = std::max(order.peak[bank], pressure_[bank]);
      // A comment stays at the head of what it describes.
      if (chosen != window.begin()) (*chosen)->comment.swap(window.front()->comment);
      order.instructions.push_back(std::move(**chosen));
      window.erase(chosen);
    }
    for (const Reg reg : ranges_.liveOut[blockIndex]) registers_[reg.id].live = registers_[reg.id].liveOut = false;
    return order;
  }

  template <class Action>
  void forEachSource(const MachineInstruction& instruction, Action action) {
    for (const Reg source : instruction.sources) {
      if (source.isVirtual()) action(registers_[source.id], source);
    }
  }

  void enter(const MachineBlock& block, size_t blockIndex) {
    pressure_ = {};
    // The block that was scheduled last is not the one that runs before this, so all its results count as ready.
    cycle_ += std::ranges::max(core_.timings.entries, {}, &Core::Timing::latency).latency;
    for (const MachineInstruction& instruction : block.instructions) {
      forEachSource(instruction, [](RegisterState& state, Reg) { ++state.readsLeft; });
    }
    for (const Reg reg : ranges_.liveOut[blockIndex]) registers_[reg.id].liveOut = true;
    // What only the loops further out read can wait on the stack.
    for (const Reg reg : ranges_.liveIn[blockIndex]) setLive(reg, registers_[reg.id].hottest >= block.frequency);
  }

  /// What passes through a full block will be on the stack everywhere, which leaves room in the blocks around it.
  void foreseeSpills(const MachineBlock& block, size_t blockIndex, std::array<int64_t, 3> peak) {
    std::vector<Reg> passing;
    for (const Reg reg : ranges_.liveIn[blockIndex]) {
      const RegisterState& state = registers_[reg.id];
      if (state.hottest < block.frequency && !state.spilled && !reg.isVector()) passing.push_back(reg);
    }
    std::ranges::stable_sort(passing, std::greater(), [&](Reg reg) { return registers_[reg.id].hottest; });
    for (const Reg reg : passing) {
      const auto bank = static_cast<size_t>(reg.bank);
      registers_[reg.id].spilled = ++peak[bank] > available_[bank];
    }
  }

  void setLive(Reg reg, bool live) {
    RegisterState& state = registers_[reg.id];
    live = live && !state.spilled;
    pressure_[static_cast<size_t>(reg.bank)] += static_cast<int>(live) - static_cast<int>(state.live);
    state.live = live;
  }

  int64_t readyAt(const MachineInstruction& instruction) {
    int64_t ready = cycle_;
    forEachSource(instruction, [&](RegisterState& state, Reg) { ready = std::max(ready, state.readyAt); });
    return ready;
  }

  /// Returns by how much, at most, issuing the instruction now would raise the number of live registers in `bank`.
  int growthOf(const MachineInstruction& instruction, Bank bank) {
    const Reg result = instruction.result;
    int growth = result.isVirtual() && result.bank == bank && !registers_[result.id].live ? 1 : 0;
    forEachSource(instruction, [&](RegisterState& state, Reg reg) {
      if (reg.bank == bank && state.live && state.readsLeft == 1 && !state.liveOut) --growth;
    });
    return growth;
  }

  /// Whether the instructions that it overtakes will still have the registers that they need.
  bool hasRoom(const std::deque<MachineInstruction*>& window, size_t position) {
    const Bank bank = window[position]->result.bank;
    if (growthOf(*window[position], bank) <= 0) return true;
    int64_t peak = pressure_[static_cast<size_t>(bank)];
    States saved;
    for (size_t earlier = 0; earlier < position; ++earlier) save(saved, *window[earlier]);
    const auto before = pressure_;
    for (size_t earlier = 0; earlier < position; ++earlier) {
      account(*window[earlier]);
      peak = std::max(peak, pressure_[static_cast<size_t>(bank)]);
    }
    pressure_ = before;
    restore(saved);
    return peak < available_[static_cast<size_t>(bank)] + (bank == Bank::Integer ? borrowed_ : 0);
  }

  size_t choose(const std::deque<MachineInstruction*>& window) {
    size_t best = 0;
    int64_t earliest = readyAt(*window[0]);
    if (isBarrier(*window[0])) return 0;
    for (size_t position = 1; earliest > cycle_ && position < window.size() && !isBarrier(*window[position]);
         ++position) {
      const MachineInstruction& candidate = *window[position];
      const bool free =
          std::none_of(window.begin(), window.begin() + static_cast<ptrdiff_t>(position),
                       [&](const MachineInstruction* earlier) { return mustFollow(candidate, *earlier); });
      if (free && readyAt(candidate) < earliest && hasRoom(window, position)) {
        best = position;
        earliest = readyAt(candidate);
      }
    }
    return best;
  }

  void account(const MachineInstruction& instruction) {
    forEachSource(instruction, [&](RegisterState& state, Reg reg) {
      if (--state.readsLeft == 0 && !state.liveOut) setLive(reg, false);
    });
    const Reg result = instruction.result;
    if (result.isVirtual()) setLive(result, registers_[result.id].readsLeft > 0 || registers_[result.id].liveOut);
  }

  void issue(const MachineInstruction& instruction) {
    cycle_ = readyAt(instruction);
    if (instruction.result.isVirtual())
      registers_[instruction.result.id].readyAt = cycle_ + core_.timings[factsOf(instruction.opcode).kind].latency;
    ++cycle_;
    account(instruction);
  }

  const Core& core_;
  LiveRanges ranges_;
  std::array<int64_t, 3> available_;
  std::vector<RegisterState> registers_;
  std::array<int64_t, 3> pressure_{};
  /// How many integer registers it may use beyond those that there are.
  int64_t borrowed_ = 0;
  int64_t cycle_ = 0;
};

}  // namespace

void schedule(Routine& routine, const Target& target) {
  Scheduler scheduler(routine, target);
  std::vector<size_t> busiestFirst(routine.blocks.size());
  std::iota(busiestFirst.begin(), busiestFirst.end(), 0);
  std::ranges::stable_sort(busiestFirst, std::greater(), [&](size_t index) { return routine.blocks[index].frequency; });
  for (const size_t index : busiestFirst) scheduler.run(routine.blocks[index], index);
}

}  // namespace onnx2rv::backend
