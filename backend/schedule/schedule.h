// The schedule: the model as a list of kernel calls, with all that lives between them in the arena.
#pragma once

#include <algorithm>
#include <functional>
#include <optional>
#include <span>
#include <string>
#include <variant>
#include <vector>

#include "backend/jobs/jobs.h"
#include "backend/schedule/program.h"

namespace onnx2rv::backend {

/// An offset into the constant with this symbol, or without a symbol into the arena.
struct Location {
  int64_t offset = 0;
  std::string symbol{};
};

struct ScheduledCall {
  Callee callee;
  std::vector<Location> arguments;
  int hart = 0;
};

/// The bytes of the arena that hold a value, or that are scratch if there is no value.
struct Region {
  ir::Value value{};
  int64_t offset = 0;
  int64_t bytes = 0;
};

/// A value that a step reads, and the overlaps with the result that the step's kernels can bear.
struct Operand {
  Region region;
  /// Whether the result may start at the same byte.
  bool inPlace = false;
  /// The result may also overlap it, if it starts at least this many bytes before.
  std::optional<int64_t> lead{};
};

/// What the calls of a step do to the arena.
struct Effects {
  std::vector<Operand> operands{};
  Region result{};
  Region scratch{};
};

/// A step runs one layer.
struct Step {
  std::vector<ScheduledCall> calls;
  LayerFacts facts;
  Effects effects{};
  /// Whether it may run at the same time as the step before it.
  bool besidePrevious = false;
};

/// The first of `steps`, and those that run at the same time as it.
inline std::span<const Step> firstWaveOf(std::span<const Step> steps) {
  return {steps.begin(), std::find_if_not(steps.begin() + 1, steps.end(), std::mem_fn(&Step::besidePrevious))};
}

/// The steps of one IR block, and where control goes after them.
struct Stage {
  std::vector<Step> steps;
  /// If there are two successors, this is the offset of the bool that chooses the first.
  int64_t conditionOffset = 0;
  std::vector<ir::BlockId> successors{};
  /// If there is no successor, this tells whether the run ends in an error.
  bool aborts = false;
  /// What must still be in the arena after the steps: a condition, the next block's arguments, or the outputs.
  std::vector<Region> liveOut{};
  /// The next block's parameters, whose places those arguments have taken by then.
  std::vector<Region> passed{};
};

constexpr int64_t kProgressBytes = 8;
/// What each of several harts has in the arena as its slot of the barrier.
constexpr int64_t kBarrierBytes = 16;

struct Schedule {
  std::vector<Stage> stages;
  /// What `reset` does.
  std::vector<Step> reset;
  /// Here the arena holds a run that `step` has begun, as two int32: the number of the next step and the status so far.
  int64_t progressOffset = 0;
  int harts = 1;
  /// See Module::hasFarConstants.
  bool farConstants = false;
  /// What the arena holds as a run begins: the inputs, the state and the sizes.
  std::vector<Region> liveIn{};

  int64_t barrierOffset(int hart) const { return progressOffset + kProgressBytes + hart * kBarrierBytes; }
};

/// Gives each job's calls their addresses, and adds the copies that the plan leaves to be made.
Schedule buildSchedule(const ir::Function& function, const LayerNotes& notes, const Jobs& jobs,
                       const ir::MemoryPlan& plan, JobGenerator& generator);

/// Notes in the program where its tensors lie and what its layers are.
void describeArena(Program& program, const ir::Function& function, const ir::MemoryPlan& plan,
                   const Schedule& schedule);

/// Leaves the routine with kNarrowCoreStatus where the core's vectors are too narrow. Scalar code gets no check.
void emitVlenCheck(MachineBuilder& code);
/// Proves that no step writes what a concurrent or a later step still needs, and throws an InternalError otherwise.
void verifySchedule(const Schedule& schedule);

/// Makes the step's calls. `status`, if there is one, gathers what they report.
void emitStep(MachineBuilder& code, const Schedule& schedule, const Step& step, Reg arena, Reg status);
/// The body of `run_hart`; the routines that it calls go into the module.
MachineBuilder writeRunHart(Module& module, const Schedule& schedule);

/// Adds the functions of the C API to the program's module, and sets its stack size.
void addEntryPoints(Program& program, const Schedule& schedule);

}  // namespace onnx2rv::backend
