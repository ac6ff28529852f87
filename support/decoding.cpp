#include "support/decoding.h"

#include <unicode/ucnv.h>
#include <unicode/unistr.h>

#include <algorithm>
#include <cctype>

#include "support/error.h"

namespace onnx2rv {
namespace {

std::string toUtf8(std::string_view bytes) {
  require(bytes.size() < INT32_MAX / 2, "it is larger than 1 GiB, which is too much for a text");
  const auto size = static_cast<int32_t>(bytes.size());
  UErrorCode status = U_ZERO_ERROR;
  const char* const marked = ucnv_detectUnicodeSignature(bytes.data(), size, nullptr, &status);
  std::string text;
  icu::UnicodeString(bytes.data(), size, marked != nullptr ? marked : "UTF-8").toUTF8String(text);
  return text;
}

}  // namespace

std::string decodeText(std::string_view contents) {
  constexpr std::string_view kByteOrderMark = "\xef\xbb\xbf";
  constexpr char kEndOfDosFile = '\x1a';
  const std::string decoded = toUtf8(contents);
  require(decoded.find('\0') == std::string::npos,
          "its encoding is not one that is read, or it is not text; save it as UTF-8");
  std::string text;
  text.reserve(decoded.size());
  for (std::string_view rest = decoded; !rest.empty();) {
    // Files that were joined have marks in the middle too.
    if (rest.starts_with(kByteOrderMark)) {
      rest.remove_prefix(kByteOrderMark.size());
      continue;
    }
    text += rest[0] == '\r' ? '\n' : rest[0];
    rest.remove_prefix(rest.starts_with("\r\n") ? 2 : 1);
  }
  if (text.ends_with(kEndOfDosFile)) text.pop_back();
  return text;
}

bool looksLikeText(std::string_view head) {
  return std::ranges::all_of(toUtf8(head), [](unsigned char byte) { return byte >= ' ' || std::isspace(byte); });
}

}  // namespace onnx2rv
