// Inputs for a user who has given none. Few layers' costs depend on the values.
#pragma once

#include "driver/data/samples.h"
#include "sim/manifest.h"

namespace onnx2rv::driver {

/// One sample for each input but the state, the same every time: floats from 0 to 1, bytes over their whole range, and
/// 1 for the other integers, which are mostly counts and indices.
std::vector<Feed> standInsFor(const sim::Manifest& manifest);

}  // namespace onnx2rv::driver
