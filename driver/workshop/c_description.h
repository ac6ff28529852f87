// The tables that tell a Linux executable about its model.
#pragma once

#include <string>

#include "sim/manifest.h"

namespace onnx2rv::driver {

/// C that defines what runtime/boards/linux/program/description.h declares.
std::string descriptionInC(const sim::Manifest& manifest);

}  // namespace onnx2rv::driver
