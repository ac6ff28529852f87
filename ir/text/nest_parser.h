// Reads the text of one loop nest.
#pragma once

#include <functional>

#include "ir/nest.h"
#include "ir/text/scanner.h"

namespace onnx2rv::ir {

ElementType parseElementType(Scanner& scanner);

/// Reads a nest that stores elements of `type`, with its `where` lines. `parseValue` reads a name such as %3 or @0.
Nest parseNest(Scanner& scanner, ElementType type, const std::function<Value()>& parseValue);

}  // namespace onnx2rv::ir
