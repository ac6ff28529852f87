// Completion scripts, written from the parser so that they cannot fall behind it.
#pragma once

#include <CLI/CLI.hpp>
#include <string>

namespace onnx2rv::driver {

/// `shell` is bash, zsh or fish.
std::string completionScript(const CLI::App& app, const std::string& shell);

}  // namespace onnx2rv::driver
