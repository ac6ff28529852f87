// Parses bytes into messages, by protobuf's rules but without it.
#pragma once

#include <filesystem>

#include "frontend/onnx/messages.h"

namespace onnx2rv::frontend {

/// `Message` is a Model, a Tensor or a Sequence. Raw data and packed floats are views of `contents`, which they keep
/// alive. Nothing if the bytes are malformed. If they are all of a regular file, name it as `file`: each large weight
/// then gets a mapping of its own, whose pages are given back with that weight and not with the last one.
template <class Message>
std::optional<Message> parseMessage(const SharedBytes& contents, const std::filesystem::path& file = {});

}  // namespace onnx2rv::frontend
