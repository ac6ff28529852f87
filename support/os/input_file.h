// Reading the files that users name, with errors that say which file and why.
#pragma once

#include <filesystem>
#include <optional>
#include <string>

#include "support/bytes.h"

namespace onnx2rv {

/// A process may have only so many mappings.
constexpr int64_t kLeastMapped = 1 << 20;

/// `length` bytes from `offset`, or all the rest.
std::string readFile(const std::filesystem::path& path, int64_t offset = 0, std::optional<int64_t> length = {});
/// This reads as `readFile` does, but a large part of a regular file is mapped and not copied, for as long as its bytes
/// are in use.
SharedBytes mapFile(const std::filesystem::path& path, int64_t offset = 0, std::optional<int64_t> length = {});

}  // namespace onnx2rv
