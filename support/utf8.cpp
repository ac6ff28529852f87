#include "support/utf8.h"

#include <fmt/format.h>
#include <utf8proc.h>

#include <optional>

namespace onnx2rv {
namespace {

/// A character, or else one byte that starts none.
struct Character {
  std::string_view bytes;
  std::optional<int32_t> code;

  size_t columns() const { return code ? utf8proc_charwidth(*code) : 1; }
};

Character takeCharacter(std::string_view& text) {
  int32_t code = 0;
  const auto size = utf8proc_iterate(reinterpret_cast<const uint8_t*>(text.data()), std::ssize(text), &code);
  const Character character = size > 0 ? Character{text.substr(0, size), code} : Character{text.substr(0, 1), {}};
  text.remove_prefix(character.bytes.size());
  return character;
}

}  // namespace

bool isControl(uint32_t code) { return utf8proc_category(static_cast<int32_t>(code)) == UTF8PROC_CATEGORY_CC; }

std::string escapedUnless(std::string_view text, bool (*keeps)(uint32_t code)) {
  std::string result;
  while (!text.empty()) {
    const Character character = takeCharacter(text);
    if (character.code && keeps(*character.code)) {
      result += character.bytes;
    } else {
      for (const unsigned char byte : character.bytes) result += fmt::format("\\x{:02x}", byte);
    }
  }
  return result;
}

size_t columnsOf(std::string_view text) {
  size_t columns = 0;
  while (!text.empty()) columns += takeCharacter(text).columns();
  return columns;
}

std::string_view firstColumns(std::string_view text, size_t columns) {
  size_t bytes = 0;
  size_t taken = 0;
  for (std::string_view rest = text; !rest.empty(); bytes = text.size() - rest.size()) {
    taken += takeCharacter(rest).columns();
    if (taken > columns) break;
  }
  return text.substr(0, bytes);
}

std::string_view lastColumns(std::string_view text, size_t columns) {
  for (size_t left = columnsOf(text); left > columns;) left -= takeCharacter(text).columns();
  return text;
}

}  // namespace onnx2rv
