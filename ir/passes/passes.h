// The table of passes, whose rows are in passes.def, and the one way to run them.
#pragma once

#include <functional>
#include <span>
#include <string_view>

#include "ir/function.h"

namespace onnx2rv::ir {

enum class Phase : uint8_t {
  /// These passes know nothing of the target. They run after the import, and again after calibration.
  Optimize,
  /// These prepare the function for the kernel generators and the memory plan.
  Lower,
  /// The pipeline asks for each of these by its name.
  OnDemand,
};

#define PASS(phase, name, run) Function run(Function function);
#include "ir/passes/passes.def"
#undef PASS

struct Pass {
  Phase phase;
  std::string_view name;
  Function (*run)(Function);
};

/// Returns the rows in their order. A pass that runs twice has two.
std::span<const Pass> allPasses();

/// Sees the function as each pass leaves it. It may be empty.
using PassObserver = std::function<void(std::string_view pass, const Function&)>;

/// Runs a pass, drops what that has left unused, and verifies the result.
Function runPass(std::string_view name, Function function, const PassObserver& observer = {});
/// Does the same for each row of a phase.
Function runPhase(Phase phase, Function function, const PassObserver& observer = {});

}  // namespace onnx2rv::ir
