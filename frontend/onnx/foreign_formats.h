// Recognises the files that people mistake for an ONNX model.
#pragma once

#include <optional>
#include <string_view>

namespace onnx2rv::frontend {

/// How much of a file's start tells what it is.
constexpr size_t kTellingBytes = 512;

struct ForeignFormat {
  /// A description, such as "a TensorFlow Lite model".
  std::string_view what;
  /// How to get an ONNX file.
  std::string_view advice;
};

std::optional<ForeignFormat> foreignFormatOf(std::string_view start);

}  // namespace onnx2rv::frontend
