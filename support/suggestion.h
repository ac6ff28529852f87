// Help with a mistyped name.
#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace onnx2rv {

/// Returns a text such as ` (did you mean "pico2"?)`, to follow the name in a message. It is empty if no candidate is
/// close.
std::string didYouMean(std::string_view typed, const std::vector<std::string>& candidates);

}  // namespace onnx2rv
