// A contraction by its definition, for types that have no register tile, such as soft floats and plain integers.
#pragma once

#include "ir/function.h"

namespace onnx2rv::backend {

ir::Compute asNest(const ir::Contraction& operation, const ir::Value& result);

}  // namespace onnx2rv::backend
