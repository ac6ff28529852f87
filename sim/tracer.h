// The host's side of count_plugin.c.
#pragma once

#include <filesystem>
#include <string>
#include <vector>

#include "sim/device.h"
#include "support/os/elf.h"

namespace onnx2rv::sim {

/// Follows each hart from an entry point of the model to its return. Routines whose symbols end in `_wait` are left
/// out. An ELF that has been stripped of its symbols gives no traces.
class Tracer {
 public:
  /// Puts the plugin into `folder`, in which QEMU must run.
  Tracer(const std::filesystem::path& elf, std::filesystem::path folder);

  /// Returns the argument for QEMU's `-plugin`.
  const std::string& option() const { return option_; }
  /// Adds the traces of the call that `report` answers. Every hart must have returned from the model by then.
  RunReport complete(RunReport report) const;

 private:
  struct Code {
    uint64_t address;
    std::string bytes;
  };

  std::string_view codeAt(uint64_t address, uint64_t size) const;
  void mark(const ElfFunction& entryPoint);
  Trace readTrace(const std::filesystem::path& file) const;

  std::filesystem::path folder_;
  std::string option_;
  std::vector<Code> code_;
  std::vector<ElfFunction> waits_;
};

}  // namespace onnx2rv::sim
