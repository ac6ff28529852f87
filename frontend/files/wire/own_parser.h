// From bytes to messages, by protobuf's rules but without it.
#pragma once

#include "frontend/files/wire/messages.h"

namespace onnx2rv::frontend {

/// For a Model, a Tensor or a Sequence. Raw data and packed floats are views of `contents`, which they keep alive.
/// Nothing if the bytes are malformed.
template <class Message>
std::optional<Message> parseMessage(const ir::SharedBytes& contents);

}  // namespace onnx2rv::frontend
