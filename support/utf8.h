// Showing text that a file has brought, whatever bytes it holds.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>

namespace onnx2rv {

bool isControl(uint32_t code);

/// Keeps the well-formed UTF-8 characters that `keeps` accepts. Every other byte becomes \xNN.
std::string escapedUnless(std::string_view text, bool (*keeps)(uint32_t code));

/// The columns that the text takes in a monospaced font.
size_t columnsOf(std::string_view text);
/// The longest start, and the longest end, of the text that take at most so many columns.
std::string_view firstColumns(std::string_view text, size_t columns);
std::string_view lastColumns(std::string_view text, size_t columns);

}  // namespace onnx2rv
