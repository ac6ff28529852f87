#include "target/isa_string.h"

#include <algorithm>
#include <cctype>

#include "support/algorithms.h"
#include "support/error.h"
#include "support/suggestion.h"
#include "support/text.h"
#include "target/extensions.h"

namespace onnx2rv {
namespace {

constexpr std::string_view kExamples = "write an ISA string such as rv32imac or rv64gc, or a profile such as rva22u64";

bool isDigit(char character) { return std::isdigit(static_cast<unsigned char>(character)) != 0; }

/// Measures a version such as "2", "2p1" or "0p7p1" at the start of the text. A "p" that no digit follows is the P
/// extension.
size_t versionLengthOf(std::string_view text) {
  size_t length = 0;
  while (length < text.size()) {
    const bool separates = text[length] == 'p' && length > 0 && length + 1 < text.size() && isDigit(text[length + 1]);
    if (!separates && !isDigit(text[length])) break;
    ++length;
  }
  return length;
}

NamedExtension withVersionAfter(size_t nameLength, std::string_view spelling) {
  NamedExtension extension{std::string(spelling.substr(0, nameLength)), std::string(spelling)};
  constexpr int kHighestVersion = 1000;
  for (const char digit : spelling.substr(nameLength)) {
    if (!isDigit(digit)) break;
    extension.majorVersion = std::min(10 * extension.majorVersion.value_or(0) + (digit - '0'), kHighestVersion);
  }
  return extension;
}

/// A few names end in digits of their own, as sv39 does.
NamedExtension longExtensionOf(std::string_view word) {
  size_t nameLength = findExtension(word) != nullptr ? word.size() : 1;
  while (nameLength + versionLengthOf(word.substr(nameLength)) < word.size()) ++nameLength;
  const bool isPlain = std::ranges::all_of(word, [](unsigned char character) { return std::isalnum(character) != 0; });
  require(nameLength > 1 && isPlain, "'{}' is not the name of an extension; {}", printable(word), kExamples);
  return withVersionAfter(nameLength, word);
}

/// S and X begin longer names, except where they are letters of the register misa, as in rv64imafdcbsux.
bool beginsLongName(std::string_view word) {
  if (word == "s" || word == "su" || word == "suh" || word == "sun" || word.starts_with("sux")) return false;
  return word[0] == 'z' || word[0] == 's' || (word[0] == 'x' && word.size() > 1);
}

/// A word lies between two underscores. It holds any number of single letters, and then at most one longer name.
void splitWord(std::string_view word, std::vector<NamedExtension>& extensions) {
  while (!word.empty() && !beginsLongName(word)) {
    const std::string_view letter = word.substr(0, 1);
    require(findExtension(letter) != nullptr, "'{}' is not an extension; {}", printable(letter), kExamples);
    const size_t length = 1 + versionLengthOf(word.substr(1));
    extensions.push_back(withVersionAfter(1, word.substr(0, length)));
    word.remove_prefix(length);
  }
  if (!word.empty()) extensions.push_back(longExtensionOf(word));
}

void requireProfile(std::string_view word) {
  std::vector<std::string> profiles;
  for (const Extension& extension : allExtensions()) {
    if (extension.kind == Extension::Kind::Profile) profiles.emplace_back(extension.name);
  }
  require(contains(profiles, word), "it does not start with rv32 or rv64, or with a profile{}; {}",
          didYouMean(word, profiles), kExamples);
}

}  // namespace

const NamedExtension* IsaString::find(std::string_view name) const {
  const auto found = std::ranges::find(extensions, name, &NamedExtension::name);
  return found == extensions.end() ? nullptr : &*found;
}

IsaString splitIsaString(std::string_view text) {
  IsaString split{};
  if (text.starts_with("rv32") || text.starts_with("rv64")) {
    split.xlen = text.starts_with("rv32") ? 32 : 64;
    text.remove_prefix(4);
    require(!text.empty() && contains(std::string_view("ieg"), text[0]), "the base is not i, e or g; {}", kExamples);
  } else {
    const std::string_view profile = text.substr(0, text.find('_'));
    requireProfile(profile);
    split.xlen = profile.ends_with("32") ? 32 : 64;
    split.extensions.push_back(withVersionAfter(profile.size(), profile));
    text.remove_prefix(profile.size());
  }
  for (size_t start = 0; start < text.size();) {
    const size_t end = std::min(text.find('_', start), text.size());
    splitWord(text.substr(start, end - start), split.extensions);
    start = end + 1;
  }
  return split;
}

}  // namespace onnx2rv
