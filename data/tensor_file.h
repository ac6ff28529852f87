// The data files that commands take.
#pragma once

#include <filesystem>

#include "frontend/graph/model.h"

namespace onnx2rv::data {

/// A file that has a shape of its own: .npy, .pb, .npz with one array, or text, whose notes it prints. Text is a
/// matrix, or a list if it has one column. Only .pb and .npz have a name.
frontend::NamedTensor readTensorFile(const std::filesystem::path& path);

}  // namespace onnx2rv::data
