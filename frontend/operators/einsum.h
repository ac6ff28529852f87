// Einsum, which the family of matrix operators lists.
#pragma once

#include "frontend/compose/node.h"

namespace onnx2rv::frontend {

Results einsum(Node& node);

}  // namespace onnx2rv::frontend
