// The C header of a compiled model.
#pragma once

#include <string>

#include "backend/link/manifest.h"

namespace onnx2rv::backend {

std::string headerFor(const Manifest& manifest);

}  // namespace onnx2rv::backend
