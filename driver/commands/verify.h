// The work of `verify`.
#pragma once

#include "driver/commands/run_summary.h"
#include "driver/commands/verdict.h"

namespace onnx2rv::driver {

/// Checks the model on each data set, tells `afterSet` the verdict on it, and returns what --json prints.
Json verifyModel(const ModelArguments& model, const VerifyArguments& arguments, const RunWatcher& afterRun,
                 const std::function<void(const Verdict&)>& afterSet);

}  // namespace onnx2rv::driver
