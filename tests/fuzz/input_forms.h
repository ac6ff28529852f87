// The inputs that the data readers' fuzz targets read for.
#pragma once

#include "data/input_form.h"
#include "tests/fuzz/fuzz.h"

namespace onnx2rv::fuzz {

/// Chosen by the file's length and its last byte, so that a seed is a plain file.
inline data::InputForm inputFormFor(std::string_view contents) {
  constexpr std::optional<int64_t> kOpen;
  using Shape = data::OpenDims;
  // clang-format off
  const std::vector<std::optional<Shape>> shapes{
      std::nullopt, Shape{}, Shape{0}, Shape{3}, Shape{kOpen}, Shape{1, 4}, Shape{1, kOpen}, Shape{kOpen, kOpen},
      Shape{2, 3}, Shape{1, 2, 5}, Shape{1, kOpen, 2}, Shape{1, kOpen, kOpen}, Shape{1, 3, 4, 5}, Shape{2, 5, 4, 1},
      Shape{1, 4, 2, 2}, Shape{1, 3, 0, 2}, Shape{1, kOpen, 2, kOpen}};
  // clang-format on
  const int last = contents.empty() ? 0 : static_cast<uint8_t>(contents.back());
  const auto type = static_cast<ir::DataType>(1 + last % static_cast<int>(ir::DataType::Int2));
  return {"x", type, shapes[contents.size() % shapes.size()]};
}

}  // namespace onnx2rv::fuzz
