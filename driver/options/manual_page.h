// onnx2rv(1), written from the parser so that it cannot fall behind it.
#pragma once

#include <CLI/CLI.hpp>
#include <string>

namespace onnx2rv::driver {

/// Returns the page in roff.
std::string manualPage(const CLI::App& app);

}  // namespace onnx2rv::driver
