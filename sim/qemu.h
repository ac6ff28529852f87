// A firmware running in QEMU.
#pragma once

#include <filesystem>
#include <functional>
#include <memory>
#include <string>

#include "sim/device.h"
#include "sim/manifest.h"

namespace onnx2rv::sim {

enum class Platform : uint8_t { Virt, Linux };

struct Emulation {
  Platform platform;
  int xlen;
  /// Whether the core has an extension. QEMU is told to leave out the others, so that a stray instruction traps.
  std::function<bool(std::string_view)> hasExtension;
  /// For one inference.
  double timeoutSeconds;
  /// The width of the vector registers, if the core has them.
  int vectorBits = 0;
  int harts = 1;
};

/// Or an error that says how to get it.
std::filesystem::path emulatorFor(Platform platform, int xlen);

std::unique_ptr<Device> startQemu(const std::filesystem::path& elf, const Emulation& emulation);
/// A board's own image in QEMU's model of that board, reached through its UART.
std::unique_ptr<Device> startQemuBoard(const std::filesystem::path& elf, const SerialLink& link, int xlen,
                                       double timeoutSeconds);

}  // namespace onnx2rv::sim
