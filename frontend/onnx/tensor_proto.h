// ONNX's .pb files of data.
#pragma once

#include <filesystem>
#include <string>

#include "frontend/graph/model.h"

namespace onnx2rv::frontend {

/// External data is looked for in `folder`.
NamedTensor parseTensorProto(const std::string& contents, const std::filesystem::path& folder);
std::string serializeTensorProto(const std::string& name, const TypedTensor& tensor);

/// A .pb file may also hold a sequence of tensors; only the model can say which it is.
std::vector<TypedTensor> readSequenceProto(const std::filesystem::path& path);
std::string serializeSequenceProto(const std::string& name, std::span<const TypedTensor> tensors);

}  // namespace onnx2rv::frontend
