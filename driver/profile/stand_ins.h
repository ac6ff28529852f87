// Inputs for a user who has given none. Few layers' costs depend on the values.
#pragma once

#include "backend/link/manifest.h"
#include "data/samples.h"

namespace onnx2rv::driver {

/// Makes one sample for each input but the state, the same every time: floats from 0 to 1, bytes over their whole
/// range, and 1 for the other integers, which are mostly counts and indices.
std::vector<data::Feed> standInsFor(const backend::Manifest& manifest);

}  // namespace onnx2rv::driver
