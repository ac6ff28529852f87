// Bytes of a file that a user saved, as text.
#pragma once

#include <string>
#include <string_view>

namespace onnx2rv {

/// Returns UTF-8 with "\n" for every line ending. The file is UTF-8 unless a byte-order mark names another form of
/// Unicode. A byte that is not valid there becomes U+FFFD, so the numbers of a table in Windows-1252 are unharmed.
std::string decodeText(std::string_view contents);

/// Whether some of this decoded text stands for bytes that were not valid in the file's encoding.
inline bool hasLostLetters(std::string_view text) { return text.find("\uFFFD") != std::string_view::npos; }

/// Whether the first bytes of a file decode to text with no control characters but blanks.
bool looksLikeText(std::string_view head);

}  // namespace onnx2rv
