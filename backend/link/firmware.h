// A model's object, linked with the runtime for a board.
#pragma once

#include <filesystem>
#include <optional>
#include <string>

#include "backend/link/manifest.h"
#include "backend/link/toolchain.h"
#include "target/boards.h"

namespace onnx2rv::backend {

struct FirmwareParts {
  Board board;
  Manifest manifest;
  /// The model's object.
  std::filesystem::path object;
  /// With this header, a chip runs its self-test and serves no host.
  std::optional<std::string> selfTestHeader{};
  /// An ELF of the same object for `qemu-virt`, which a chip's ELF carries so that `run` needs no board.
  std::optional<std::filesystem::path> twin{};
  /// Whether a Linux executable has its own command line too, which `run` does not need.
  bool standsAlone = false;
};

/// Works in the toolchain's folder, and returns the ELF there.
std::filesystem::path linkFirmware(const FirmwareParts& parts, const Toolchain& toolchain);

}  // namespace onnx2rv::backend
