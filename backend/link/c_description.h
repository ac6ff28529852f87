// The tables that tell a Linux executable about its model.
#pragma once

#include <string>

#include "backend/link/manifest.h"

namespace onnx2rv::backend {

/// C that defines what runtime/boards/linux/program/description.h declares.
std::string descriptionInC(const Manifest& manifest);

}  // namespace onnx2rv::backend
