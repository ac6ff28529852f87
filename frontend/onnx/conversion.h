// What the messages mean, whichever parser made them.
#pragma once

#include <filesystem>

#include "frontend/graph/model.h"
#include "frontend/onnx/messages.h"

namespace onnx2rv::frontend {

/// `model` must have a graph. External data is looked for in `folder`.
Model modelFromMessage(message::Model model, const std::filesystem::path& folder);
NamedTensor tensorFromMessage(message::Tensor tensor, const std::filesystem::path& folder);

}  // namespace onnx2rv::frontend
