// Where a firmware runs: on the board at a port, or in the nearest thing to it that QEMU has.
#pragma once

#include <filesystem>
#include <memory>
#include <optional>
#include <string>

#include "backend/isa.h"
#include "driver/listener.h"
#include "sim/device.h"
#include "sim/files.h"
#include "sim/manifest.h"

namespace onnx2rv::driver {

struct TargetOptions {
  /// Empty for QEMU.
  std::string port;
  /// For one inference. Without it, that gets a generous time for the model's size.
  std::optional<double> timeoutSeconds;
  /// For QEMU's vector registers; 0 for what the ISA promises.
  int vectorBits = 0;
  Listener listener{};
};

struct Place {
  /// In QEMU runs either the firmware itself, or its twin: the same model code, linked for `qemu-virt`.
  enum class Kind : uint8_t { Qemu, Twin, Port };

  Kind kind = Kind::Qemu;
  std::string port{};
};

struct Target {
  Place place;
  /// Holds the twin's file while it runs.
  std::unique_ptr<sim::TemporaryFolder> folder;
  std::unique_ptr<sim::Device> device;
};

/// Returns the ISA as the release that wrote the manifest understood it.
backend::Isa isaOf(const sim::Manifest& manifest);

/// With a note where it is the twin that runs.
Target openTarget(const std::filesystem::path& elf, const sim::Manifest& manifest, const TargetOptions& options);

}  // namespace onnx2rv::driver
