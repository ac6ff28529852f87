// Parses bytes into messages, with the parser that protoc makes of frontend/onnx/onnx.proto. Nothing else uses
// protobuf.
#pragma once

#include <string_view>

#include "frontend/onnx/messages.h"

namespace onnx2rv::frontend {

/// The result shares nothing with `contents`. Nothing if the bytes are malformed.
std::optional<message::Model> parseWithProtobuf(std::string_view contents);

}  // namespace onnx2rv::frontend
