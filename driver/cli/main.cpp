#include <cerrno>
#include <cstdio>
#include <cstring>
#include <system_error>

#include "driver/cli/commands.h"
#include "driver/commands/failure.h"
#include "support/os/interruption.h"

namespace onnx2rv::driver {
namespace {

constexpr int kFailure = 1;
constexpr int kWrongUsage = 2;

/// Runs the command, and turns its errors into messages and an exit status.
int runCommandLine(int argc, const char* const* argv) {
  try {
    const Invocation invocation = parseCommandLine(argc, argv);
    return std::visit([&](const auto& arguments) { return execute(invocation.model, arguments); }, invocation.command);
  } catch (const std::exception&) {
    const Failure failure = currentFailure();
    printMessage("error", Colour::Red, failure.message);
    if (std::find(argv, argv + argc, std::string_view("--json")) != argv + argc) fmt::print("{}", failure.json);
    return failure.kind == Failure::Kind::Usage ? kWrongUsage : kFailure;
  }
}

}  // namespace
}  // namespace onnx2rv::driver

int main(int argc, char** argv) {
  onnx2rv::cleanUpOnInterruption();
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
