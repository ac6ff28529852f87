// The data files in a folder.
#pragma once

#include <filesystem>
#include <vector>

#include "data/input_form.h"

namespace onnx2rv::data {

/// Returns at least one file, from the subfolders too, in natural order: "2.png" comes before "10.png". Hidden files
/// are skipped, and the notes say what else is.
std::vector<std::filesystem::path> dataFilesIn(const std::filesystem::path& folder, Notes& notes);

}  // namespace onnx2rv::data
