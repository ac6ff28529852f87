// The data files in a folder.
#pragma once

#include <filesystem>
#include <vector>

#include "frontend/files/input_form.h"

namespace onnx2rv::driver {

/// At least one, from its subfolders too, in natural order: "2.png" comes before "10.png". Hidden files are skipped,
/// and the notes say what else is.
std::vector<std::filesystem::path> dataFilesIn(const std::filesystem::path& folder, frontend::Notes& notes);

}  // namespace onnx2rv::driver
