// The schedule: the model as a list of kernel calls, with all that lives between them in the arena.
#pragma once

#include <algorithm>
#include <functional>
#include <map>
#include <optional>
#include <span>
#include <string>
#include <variant>
#include <vector>

#include "backend/jobs/jobs.h"
#include "backend/schedule/program.h"
#include "support/rounding.h"

namespace onnx2rv::backend {

/// An offset into the constant with this symbol, or without a symbol a place as ir/memory/regions.h defines it.
struct Location {
  int64_t offset = 0;
  std::string symbol{};
  /// This is the size of what lies in RAM there.
  int64_t bytes = 0;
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
  /// The loops around it run it this often at most.
  double runs = 1;
};

/// A constant that `reset` copies into the arena, where the kernels then read it.
struct Resident {
  std::string symbol;
  int64_t offset;
  int64_t bytes;

  int64_t end() const { return roundUp(offset + bytes, kConstantAlignment); }
};

constexpr int64_t kProgressBytes = 8;
/// What each of several harts has in the arena as its slot of the barrier.
constexpr int64_t kBarrierBytes = 16;
constexpr int64_t kRegionPointerBytes = 8;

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
  /// These are the sizes of the regions from 1 on.
  std::vector<int64_t> regionBytes{};
  std::vector<Resident> residents{};
  /// The reset of a stream goes on with a run on silence, and then with these steps.
  std::optional<std::vector<Step>> afterSilence{};

  /// After the progress come the barrier, the addresses of the further regions, and the residents.
  int64_t barrierOffset(int hart) const { return progressOffset + kProgressBytes + hart * kBarrierBytes; }
  int64_t regionPointerOffset(size_t region) const {
    return barrierOffset(harts > 1 ? harts : 0) + static_cast<int64_t>(region - 1) * kRegionPointerBytes;
  }
  int64_t residentsOffset() const { return regionPointerOffset(regionBytes.size() + 1); }
  int64_t arenaBytes() const { return residents.empty() ? residentsOffset() : residents.back().end(); }
};

/// Gives each job's calls their addresses, and adds the copies that the plan leaves to be made.
Schedule buildSchedule(const ir::Function& function, const LayerNotes& notes, const Jobs& jobs,
                       const ir::MemoryPlan& plan, JobGenerator& generator);

struct ScheduleEstimate {
  Estimate total;
  /// These are for one run of each step.
  std::vector<Estimate> steps;
  /// These are the stalls that each constant causes as an argument of the kernels, by its symbol.
  std::map<std::string, double> stallsOfConstants;
};
/// Kernels that skip zeros take longer the fewer there are.
enum class InputData : uint8_t { Typical, Worst };
/// Estimates one inference that starts with empty caches.
ScheduleEstimate estimateTime(const Schedule& schedule, const Module& module, InputData data = InputData::Typical);

/// Makes the constants that stall the most for their size resident, as long as the arena stays within `mostArenaBytes`.
void chooseResidents(Schedule& schedule, const Module& module, int64_t mostArenaBytes);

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
