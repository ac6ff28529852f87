// The C header of a compiled model.
#pragma once

#include <string>

#include "sim/manifest.h"

namespace onnx2rv::driver {

std::string headerFor(const sim::Manifest& manifest);

}  // namespace onnx2rv::driver
