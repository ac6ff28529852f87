// The sample and the expected outputs that a self-test firmware carries.
#pragma once

#include <string>

#include "driver/pipeline.h"

namespace onnx2rv::driver {

/// The text of self_test_data.h, for runtime/link/self_test.c. `data` is a model-zoo folder, one data set of it, or
/// what --input takes, whose expected outputs then come from the interpreter.
std::string selfTestHeader(const frontend::Model& model, const Compilation& compilation, const std::string& data,
                           const CompileOptions& options);

}  // namespace onnx2rv::driver
