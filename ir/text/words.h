// What the printer and the parser share: the text's version, and the words for a contraction's fields.
#pragma once

#include <array>
#include <string_view>

#include "ir/function.h"

namespace onnx2rv::ir {

constexpr int64_t kTextVersion = 1;

inline constexpr auto kWindowWords = std::to_array<std::pair<std::string_view, int64_t WindowAxis::*>>({
    {"window", &WindowAxis::size},
    {"stride", &WindowAxis::stride},
    {"dilation", &WindowAxis::dilation},
    {"padding", &WindowAxis::padding},
});

inline constexpr auto kLengthWords = std::to_array<std::pair<std::string_view, Value ContractionLengths::*>>({
    {"images", &ContractionLengths::images},
    {"rows", &ContractionLengths::rows},
    {"k", &ContractionLengths::reductionSize},
    {"outputs", &ContractionLengths::outputs},
});

}  // namespace onnx2rv::ir
