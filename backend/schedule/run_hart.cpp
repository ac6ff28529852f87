// `run_hart`: each hart has a routine of its own calls, and a barrier stands wherever one needs what another has
// stored. All of them take the same way through the blocks, and so come to the same barriers, even after an error.
#include <fmt/format.h>

#include <algorithm>

#include "backend/schedule/schedule.h"

namespace onnx2rv::backend {
namespace {

using enum Opcode;

/// What a program's own `hart_wait` and `hart_wake` may take.
constexpr int64_t kHookStackBytes = 64;

/// A barrier that needs no atomics, as only its owner writes to a slot: the number of barriers that the hart has come
/// to, and its word for the odd and for the even ones. No hart can be more than one barrier ahead, so two are enough.
/// Takes the first slot, the hart's own and its word, and returns the OR of all the words.
Callee addBarrier(Module& module, int harts) {
  const Callee fence = module.addLeaf("fence", "Orders memory between harts.", {{Fence}, {Return}}, Linkage::Local);
  const auto hook = [&](const std::string& name, const std::string& note) {
    Callee callee = module.addLeaf(name, note, {{Return}}, Linkage::Weak);
    callee.stackBytes = kHookStackBytes;
    return callee;
  };
  const Callee sleep = hook("hart_wait", "May sleep while the word at a0 holds a1.");
  const Callee wake = hook("hart_wake", "The word at a0 has changed.");
  return module.helper("wait", "A barrier for all the harts.", [&](MachineBuilder& code) {
    const std::vector<Reg> parameters = code.parameters(3);
    const Reg slot = parameters[0];
    const Reg own = parameters[1];
    const Reg words = parameters[2];
    const Reg previous = code.load(Lw, {own});
    const Reg side = code.op(Slli, code.op(Andi, previous, 1), 2);
    code.store(Sw, words, {code.op(Add, own, side), 4});
    code.call(fence, {});
    code.store(Sw, code.plus(previous, 1), {own});
    code.call(wake, std::array{own});
    code.sweep(slot, kBarrierBytes, harts, [&] {
      const auto absent = [&] { return Condition{Beq, code.load(Lw, {slot}), previous}; };
      code.when(absent(), [&] {
        code.loop(1, [&] {
          code.call(sleep, std::array{slot, previous});
          return absent();
        });
      });
      code.call(fence, {});
      code.assign(words, Or, words, code.load(Lw, {code.op(Add, slot, side), 4}));
    });
    code.leave(words);
  });
}

class HartWriter {
 public:
  HartWriter(MachineBuilder& code, const Schedule& schedule, const Callee& barrier, int hart)
      : code_(code), schedule_(schedule), barrier_(barrier), hart_(hart), arena_(code.parameters(1)[0]) {
    std::generate_n(std::back_inserter(labels_), schedule.stages.size(), [&] { return code.newLabel(); });
  }

  void write() {
    code_.move(status_, kZero);
    if (hart_ == 0) code_.store(Sw, kZero, {arena_, schedule_.progressOffset});
    for (size_t index = 0; index < labels_.size(); ++index) {
      code_.bind(labels_[index]);
      writeSteps(schedule_.stages[index].steps);
      leaveStage(index);
    }
    code_.bind(finish_);
    code_.leave(status_);
  }

 private:
  Reg synchronize(Reg word) {
    const int64_t slots = schedule_.barrierOffset(0);
    justSynchronized_ = true;
    return code_.call(barrier_,
                      std::array{code_.plus(arena_, slots), code_.plus(arena_, schedule_.barrierOffset(hart_)), word});
  }

  void shareStatus() {
    if (!justSynchronized_) code_.move(status_, synchronize(status_));
  }

  /// Hart 0 goes from one step of its own to the next alone. Anything else has a barrier before and after it.
  void writeSteps(std::span<const Step> steps) {
    justSynchronized_ = false;
    while (!steps.empty()) {
      const std::span wave = firstWaveOf(steps);
      const bool together = std::ranges::any_of(wave, [](const Step& step) {
        return std::ranges::any_of(step.calls, [](const ScheduledCall& call) { return call.hart > 0; });
      });
      if (together) shareStatus();
      for (Step step : wave) {
        std::erase_if(step.calls, [&](const ScheduledCall& call) { return call.hart != hart_; });
        if (!step.calls.empty()) emitStep(code_, schedule_, step, arena_, status_);
      }
      justSynchronized_ = false;
      if (together) shareStatus();
      steps = steps.subspan(wave.size());
    }
  }

  void leaveStage(size_t index) {
    const Stage& stage = schedule_.stages[index];
    if (stage.successors.empty()) {
      shareStatus();
      if (stage.aborts) code_.move(status_, code_.constant(static_cast<int>(ir::Status::InvalidBranch)));
      return code_.jump(finish_);
    }
    if (stage.successors.size() == 2) {
      // Hart 0 reads the condition for all, since its place may be used again as soon as one hart has gone on.
      const Reg word = code_.op(Slli, status_, 1);
      if (hart_ == 0)
        code_.assign(word, Or, word, code_.op(Sltu, kZero, code_.load(Lbu, {arena_, stage.conditionOffset})));
      const Reg agreed = synchronize(word);
      code_.assign(status_, Srai, agreed, 1);
      code_.branch({Blt, status_}, finish_);
      code_.branch({Beq, code_.op(Andi, agreed, 1)}, labels_[stage.successors[1]]);
    }
    if (stage.successors[0] != index + 1) code_.jump(labels_[stage.successors[0]]);
  }

  MachineBuilder& code_;
  const Schedule& schedule_;
  const Callee& barrier_;
  int hart_;
  Reg arena_;
  Reg status_ = code_.variable();
  Label finish_ = code_.newLabel();
  std::vector<Label> labels_;
  bool justSynchronized_ = false;
};

}  // namespace

MachineBuilder writeRunHart(Module& module, const Schedule& schedule) {
  const Callee barrier = addBarrier(module, schedule.harts);
  MachineBuilder code(module.isa());
  const std::vector<Reg> parameters = code.parameters(2);
  emitVlenCheck(code);
  for (int hart = 0; hart < schedule.harts; ++hart) {
    const Callee share = module.helper(fmt::format("share_{}", hart), fmt::format("What hart {} does.", hart),
                                       [&](MachineBuilder& own) { HartWriter(own, schedule, barrier, hart).write(); });
    code.when({Beq, parameters[1], code.constant(hart)},
              [&] { code.leave(code.call(share, std::array{parameters[0]})); });
  }
  code.leave(code.constant(-1));
  return code;
}

}  // namespace onnx2rv::backend
