// What a model gives in the interpreter, straight from the importer: no pass, no number format and no kernel.
#pragma once

#include "driver/data/samples.h"
#include "frontend/importer.h"

namespace onnx2rv::driver {

/// `option` is how the user gives a file.
Samples samplesFor(const frontend::ImportedModel& model, const std::vector<Feed>& feeds, std::string_view option);

/// One tensor for each output, with the samples joined as `run` joins them.
std::vector<frontend::TypedTensor> interpretSamples(const frontend::ImportedModel& model,
                                                    const std::vector<Feed>& feeds, int64_t mostSamples = INT64_MAX);

}  // namespace onnx2rv::driver
