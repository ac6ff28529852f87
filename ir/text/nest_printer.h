// The text of one loop nest.
#pragma once

#include <functional>
#include <string>

#include "ir/nest.h"

namespace onnx2rv::ir {

/// Returns the shortest text that is read back as the same number.
std::string textOf(Number number, ElementType type);

/// Returns the nest on one line, followed by a `where` line for each node that it uses more than once.
std::string textOf(const Nest& nest, const std::function<std::string(const Value&)>& nameOfValue);

}  // namespace onnx2rv::ir
