// A firmware running in QEMU.
#pragma once

#include <filesystem>
#include <functional>
#include <memory>
#include <optional>
#include <string>

#include "backend/link/manifest.h"
#include "sim/device.h"

namespace onnx2rv::sim {

enum class Platform : uint8_t { Virt, Linux };

struct Emulation {
  Platform platform;
  int xlen;
  /// Whether the core has an extension. QEMU is told to leave out the others, so that a stray instruction traps.
  std::function<bool(std::string_view)> hasExtension;
  /// The time that one inference may take.
  double timeoutSeconds;
  /// The width of the vector registers, if the core has them.
  int vectorBits = 0;
  int harts = 1;
};

/// Without the plugin, a run has no traces, and its instructions are counted only on one hart outside Linux.
class QemuDevice : public Device {
 public:
  /// QEMU's own words, if it would not start with the plugin.
  const std::optional<std::string>& pluginRefusal() const { return pluginRefusal_; }

 protected:
  explicit QemuDevice(std::optional<std::string> pluginRefusal) : pluginRefusal_(std::move(pluginRefusal)) {}

 private:
  std::optional<std::string> pluginRefusal_;
};

/// Returns QEMU's program, or fails with a message that says how to get it.
std::filesystem::path emulatorFor(Platform platform, int xlen);
/// Returns a text such as "7.2.22", or an empty one if that program does not say.
std::string versionOfEmulator(Platform platform, int xlen);

std::unique_ptr<QemuDevice> startQemu(const std::filesystem::path& elf, const Emulation& emulation);
/// A board's own image in QEMU's model of that board, reached through its UART.
std::unique_ptr<QemuDevice> startQemuBoard(const std::filesystem::path& elf, const backend::SerialLink& link, int xlen,
                                           double timeoutSeconds);

}  // namespace onnx2rv::sim
