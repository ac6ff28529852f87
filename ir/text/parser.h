// Reads the IR from text, as the printer writes it or as people do. docs/internals/ir.md has the grammar.
#pragma once

#include <string_view>

#include "ir/function.h"

namespace onnx2rv::ir {

/// Returns a verified function. A mistake in the text is a UserError that names its line.
Function parseFunction(std::string_view text);

}  // namespace onnx2rv::ir
