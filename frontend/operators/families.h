// Declares the function of each row of families.def, and brings what the files of this folder need.
#pragma once

#include "frontend/operators/registry.h"

namespace onnx2rv::frontend {

#define OPERATOR_FAMILY(family) Operators family();
#include "frontend/operators/families.def"
#undef OPERATOR_FAMILY

}  // namespace onnx2rv::frontend
