// What a QEMU cannot do. Its version does not tell, because builds differ, so it is offered everything and says no.
#pragma once

#include <optional>
#include <set>
#include <string>
#include <string_view>

namespace onnx2rv::sim {

class QemuRefusals {
 public:
  /// Takes what QEMU printed as it failed to start. Returns whether a start that asks for less is worth trying.
  bool learnFrom(const std::string& errors);

  bool lacksCpuProperty(std::string_view name) const { return cpuProperties_.contains(name); }
  /// QEMU's own words, if it would not start with the plugin.
  const std::optional<std::string>& plugin() const { return plugin_; }

 private:
  std::set<std::string, std::less<>> cpuProperties_;
  std::optional<std::string> plugin_;
};

}  // namespace onnx2rv::sim
