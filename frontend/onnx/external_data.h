// Weights that a model keeps in other files.
#pragma once

#include <filesystem>
#include <map>

#include "frontend/onnx/messages.h"

namespace onnx2rv::frontend {

/// Gives one model the files of its own folder, and no others.
class ExternalData {
 public:
  explicit ExternalData(std::filesystem::path folder) : folder_(std::move(folder)) {}

  /// The `size` bytes that a tensor's entries point to.
  SharedBytes read(const std::vector<message::Entry>& place, int64_t size);

 private:
  std::filesystem::path folder_;
  std::map<std::filesystem::path, uintmax_t> bytesTakenFrom_;
};

}  // namespace onnx2rv::frontend
