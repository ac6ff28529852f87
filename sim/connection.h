// Connects to a firmware, on the board at a port or in the nearest thing to it that QEMU has.
#pragma once

#include <filesystem>
#include <memory>
#include <optional>
#include <string>

#include "backend/link/manifest.h"
#include "sim/device.h"
#include "support/os/listener.h"
#include "support/os/output_file.h"
#include "target/isa.h"

namespace onnx2rv::sim {

struct DeviceOptions {
  /// The port is empty for QEMU.
  std::string port;
  /// The time that one inference may take. Without it, that gets a generous time for the model's size.
  std::optional<double> timeoutSeconds;
  /// The width of QEMU's vector registers, or 0 for what the ISA promises.
  int vectorBits = 0;
  Listener listener{};
};

struct Place {
  /// QEMU runs either the firmware itself or its twin, which is the same model code linked for `qemu-virt`.
  enum class Kind : uint8_t { Qemu, Twin, Port };

  Kind kind = Kind::Qemu;
  std::string port{};
};

struct Connection {
  Place place;
  /// Holds the twin's file while it runs.
  std::unique_ptr<TemporaryFolder> folder;
  std::unique_ptr<Device> device;
};

/// The listener gets a note if it is the twin that runs.
Connection openConnection(const std::filesystem::path& elf, const backend::Manifest& manifest,
                          const DeviceOptions& options);

}  // namespace onnx2rv::sim
