// A pipe that another program opens by its path.
#pragma once

#include <filesystem>
#include <string_view>

#include "support/os/descriptor.h"

namespace onnx2rv {

class NamedPipe {
 public:
  /// Makes the pipe, and holds it open for writing.
  explicit NamedPipe(const std::filesystem::path& path);

  /// This never waits, so what a full pipe cannot take is dropped.
  void offer(std::string_view bytes) const;

 private:
  Descriptor descriptor_;
};

}  // namespace onnx2rv
