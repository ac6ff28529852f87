// Who turns a model's machine instructions into an object file.
#pragma once

#include <string>

namespace onnx2rv::backend {

struct ToolChoice {
  /// Whether the compiler does so itself. A whole firmware still needs GCC for its start-up code.
  bool standalone = false;
  /// The prefix of the GNU tools, such as "riscv-none-elf-", with or without a folder. Empty for the first that is
  /// found.
  std::string prefix{};

  /// Tools that were named count as there, so that a wrong name ends in an error and is not passed over.
  bool hasGnuTools() const;
  bool canAssemble() const { return standalone || hasGnuTools(); }
};

}  // namespace onnx2rv::backend
