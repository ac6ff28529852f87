// The one operator of the selection family that has a file to itself.
#pragma once

#include "frontend/compose/node.h"

namespace onnx2rv::frontend {

Results nonMaxSuppression(Node& node);

}  // namespace onnx2rv::frontend
