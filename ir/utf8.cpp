#include "ir/utf8.h"

#include <fmt/format.h>

#include <bit>
#include <optional>

namespace onnx2rv {
namespace {

struct Character {
  uint32_t code;
  size_t bytes;
};

std::optional<Character> firstCharacterOf(std::string_view text) {
  const auto first = static_cast<unsigned char>(text[0]);
  if (first < 0x80) return Character{first, 1};
  const size_t bytes = std::countl_one(first);
  if (bytes < 2 || bytes > 4 || bytes > text.size()) return std::nullopt;
  uint32_t code = first & (0x7fU >> bytes);
  for (const char next : text.substr(1, bytes - 1)) {
    if (!continuesCharacter(next)) return std::nullopt;
    code = code << 6 | (next & 0x3f);
  }
  // Below these lie longer spellings of shorter characters.
  const uint32_t least = bytes == 2 ? 0x80 : bytes == 3 ? 0x800 : 0x10000;
  const bool isSurrogate = code >= 0xd800 && code <= 0xdfff;
  if (code < least || code > 0x10ffff || isSurrogate) return std::nullopt;
  return Character{code, bytes};
}

}  // namespace

std::string escapedUnless(std::string_view text, bool (*keeps)(uint32_t code)) {
  std::string result;
  while (!text.empty()) {
    const std::optional<Character> character = firstCharacterOf(text);
    const bool isKept = character && keeps(character->code);
    const size_t bytes = isKept ? character->bytes : 1;
    result +=
        isKept ? std::string(text.substr(0, bytes)) : fmt::format("\\x{:02x}", static_cast<unsigned char>(text[0]));
    text.remove_prefix(bytes);
  }
  return result;
}

}  // namespace onnx2rv
