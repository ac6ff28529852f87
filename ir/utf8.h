// Showing text that a file has brought, whatever bytes it holds.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>

namespace onnx2rv {

inline bool continuesCharacter(char byte) { return (static_cast<unsigned char>(byte) & 0xc0) == 0x80; }
inline bool isControl(uint32_t code) { return code < 0x20 || (code >= 0x7f && code < 0xa0); }

/// Keeps the well-formed UTF-8 characters that `keeps` accepts. Every other byte becomes \xNN.
std::string escapedUnless(std::string_view text, bool (*keeps)(uint32_t code));

}  // namespace onnx2rv
