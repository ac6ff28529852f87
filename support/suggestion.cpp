#include "support/suggestion.h"

#include <fmt/format.h>

#include <algorithm>
#include <cctype>
#include <tuple>

#include "support/text.h"

namespace onnx2rv {
namespace {

/// Case and separators are the commonest slips, and count for nothing.
std::string lettersOf(std::string_view name) {
  constexpr size_t kLongest = 100;
  std::string letters;
  for (const unsigned char character : name.substr(0, kLongest)) {
    if (std::ispunct(character) == 0 && character != ' ') letters += static_cast<char>(std::tolower(character));
  }
  return letters;
}

/// The fewest insertions, deletions, replacements and swaps of neighbours.
size_t editsBetween(const std::string& a, const std::string& b) {
  std::vector edits(a.size() + 1, std::vector<size_t>(b.size() + 1));
  for (size_t i = 0; i <= a.size(); ++i) {
    for (size_t j = 0; j <= b.size(); ++j) {
      size_t& best = edits[i][j] = std::max(i, j);
      if (i == 0 || j == 0) continue;
      best = std::min({edits[i - 1][j] + 1, edits[i][j - 1] + 1, edits[i - 1][j - 1] + (a[i - 1] == b[j - 1] ? 0 : 1)});
      if (i > 1 && j > 1 && a[i - 1] == b[j - 2] && a[i - 2] == b[j - 1])
        best = std::min(best, edits[i - 2][j - 2] + 1);
    }
  }
  return edits.back().back();
}

}  // namespace

std::string didYouMean(std::string_view typed, const std::vector<std::string>& candidates) {
  const std::string letters = lettersOf(typed);
  const size_t allowed = std::max<size_t>(letters.size() / 3, 1);
  size_t fewest = allowed + 1;
  const std::string* closest = nullptr;
  for (const std::string& candidate : candidates) {
    const std::string other = lettersOf(candidate);
    const bool begins = letters.size() >= 3 && other.starts_with(letters);
    const size_t edits = std::min(editsBetween(letters, other), begins ? allowed : SIZE_MAX);
    if (edits < std::min(fewest, letters.size())) {
      fewest = edits;
      closest = &candidate;
    }
  }
  return closest == nullptr ? "" : fmt::format(" (did you mean \"{}\"?)", printable(*closest));
}

}  // namespace onnx2rv
