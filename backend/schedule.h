// The schedule: the model as a list of kernel calls, with all that lives between them in the arena.
#pragma once

#include <string>
#include <variant>
#include <vector>

#include "backend/program.h"

namespace onnx2rv::backend {

/// An offset into the arena, or the symbol of a constant.
using Location = std::variant<int64_t, std::string>;

struct ScheduledCall {
  Callee callee;
  std::vector<Location> arguments;
  int hart = 0;
};

/// One layer.
struct Step {
  std::vector<ScheduledCall> calls;
  LayerFacts facts;
  /// Whether it may run at the same time as the step before it.
  bool besidePrevious = false;
};

/// The steps of one IR block, and where control goes after them.
struct Stage {
  std::vector<Step> steps;
  /// With two successors: the offset of the bool that chooses the first.
  int64_t conditionOffset = 0;
  std::vector<ir::BlockId> successors{};
  /// With none: whether the run ends in an error.
  bool aborts = false;
};

constexpr int64_t kProgressBytes = 8;
/// What each of several harts has in the arena for meeting the others.
constexpr int64_t kSeatBytes = 16;

struct Schedule {
  std::vector<Stage> stages;
  /// What `reset` does.
  std::vector<Step> reset;
  /// Where the arena holds a run that `step` has begun: two int32, the number of the next step and the status so far.
  int64_t progressOffset = 0;
  int harts = 1;
  /// See Module::hasFarConstants.
  bool farConstants = false;

  int64_t seatOffset(int hart) const { return progressOffset + kProgressBytes + hart * kSeatBytes; }
};

/// Leaves the routine with kNarrowCoreStatus where the core's vectors are too narrow. Scalar code gets no check.
void emitVlenCheck(MachineBuilder& code);
/// Makes the step's calls. `status`, if there is one, gathers what they report.
void emitStep(MachineBuilder& code, const Schedule& schedule, const Step& step, Reg arena, Reg status);
/// The body of `run_hart`; the routines that it calls go into the module.
MachineBuilder writeRunHart(Module& module, const Schedule& schedule);

/// Adds the functions of the C API to the program's module, and sets its stack size.
void addEntryPoints(Program& program, const Schedule& schedule);

}  // namespace onnx2rv::backend
