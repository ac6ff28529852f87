// Resize and its forerunner, which the family of resampling operators lists.
#pragma once

#include "frontend/compose/node.h"

namespace onnx2rv::frontend {

Results resize(Node& node);
Results upsample(Node& node);

}  // namespace onnx2rv::frontend
