#pragma once

#include <map>
#include <string_view>

namespace onnx2rv {

/// The runtime/ folder, built into the program by cmake/Embed.cmake: from each file's path there to its contents.
std::map<std::string_view, std::string_view> runtimeFiles();

}  // namespace onnx2rv
