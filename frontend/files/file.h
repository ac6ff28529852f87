// Reading the files that users name, with errors that say which file and why.
#pragma once

#include <filesystem>
#include <optional>
#include <string>

#include "ir/shared_bytes.h"

namespace onnx2rv::frontend {

/// A process may have only so many mappings.
constexpr int64_t kLeastMapped = 1 << 20;

/// `length` bytes from `offset`, or all the rest.
std::string readFile(const std::filesystem::path& path, int64_t offset = 0, std::optional<int64_t> length = {});
/// The same, but a large part of a regular file is mapped and not copied, for as long as its bytes are in use.
ir::SharedBytes mapFile(const std::filesystem::path& path, int64_t offset = 0, std::optional<int64_t> length = {});

}  // namespace onnx2rv::frontend
