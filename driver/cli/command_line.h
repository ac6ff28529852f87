// Parses the arguments, runs the command, and turns its errors into messages and an exit status.
#pragma once

namespace onnx2rv::driver {

int runCommandLine(int argc, const char* const* argv);

}  // namespace onnx2rv::driver
