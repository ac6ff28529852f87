#include "sim/qemu_refusals.h"

namespace onnx2rv::sim {
namespace {

/// Finds the name in a message such as "Property 'rv32-riscv-cpu.zfa' not found".
std::optional<std::string> unknownPropertyIn(const std::string& errors) {
  const size_t end = errors.find("' not found");
  const size_t dot = errors.rfind('.', end);
  if (end == std::string::npos || dot == std::string::npos) return std::nullopt;
  return errors.substr(dot + 1, end - dot - 1);
}

}  // namespace

bool QemuRefusals::learnFrom(const std::string& errors) {
  const std::optional<std::string> property = unknownPropertyIn(errors);
  if (property && cpuProperties_.insert(*property).second) return true;
  if (plugin_) return false;
  // A plugin is refused in many ways, a crash among them, so only a start without it shows whether it was to blame.
  plugin_ = errors.substr(errors.rfind('\n') + 1);
  return true;
}

}  // namespace onnx2rv::sim
