// The work of `opt`: IR text in, some passes, and IR or assembly out.
#pragma once

#include "driver/commands/model_files.h"

namespace onnx2rv::driver {

/// Writes the output, and returns a report of what was done.
Json runPasses(const ModelArguments& model, const OptArguments& arguments);

}  // namespace onnx2rv::driver
