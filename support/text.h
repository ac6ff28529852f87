// Text for people, made from names that a file has brought.
#pragma once

#include <string>
#include <string_view>

namespace onnx2rv {

/// Makes a name from a model safe for a terminal and for a comment, by escaping control characters and backslashes.
std::string printable(std::string_view name);

}  // namespace onnx2rv
