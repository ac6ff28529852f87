#include <cerrno>
#include <cstdio>
#include <cstring>
#include <system_error>

#include "driver/cli/command_line.h"
#include "sim/interruption.h"

int main(int argc, char** argv) {
  onnx2rv::sim::cleanUpOnInterruption();
  int status = 1;
  try {
    status = onnx2rv::driver::runCommandLine(argc, argv);
  } catch (const std::system_error&) {
    // Not even the error could be printed.
    return status;
  }
  // Most of standard output is still in its buffer, so a full disk shows only now.
  if (std::fflush(stdout) == 0 && std::ferror(stdout) == 0) return status;
  if (status == 0) std::fprintf(stderr, "error: cannot write to standard output: %s\n", std::strerror(errno));
  return status == 0 ? 1 : status;
}
