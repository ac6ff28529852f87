// What a model gives in the interpreter, straight from the importer: no pass, no number format and no kernel.
#pragma once

#include "data/samples.h"
#include "frontend/importer.h"

namespace onnx2rv::driver {

/// Returns a tensor for each output, with the samples joined as `run` joins them.
std::vector<ir::TypedTensor> interpretSamples(const frontend::ImportedModel& model,
                                              const std::vector<data::Feed>& feeds, int64_t mostSamples = INT64_MAX);

}  // namespace onnx2rv::driver
