// Splits an ISA string into the extensions that it names. Isa works out what they mean.
#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace onnx2rv {

struct NamedExtension {
  std::string name;
  /// The name with its version, as the string has it.
  std::string spelling;
  /// The major version is 0 for a draft.
  std::optional<int> majorVersion{};
};

struct IsaString {
  int xlen;
  /// The base or the profile comes first. A name of several letters need not be a known one.
  std::vector<NamedExtension> extensions;

  const NamedExtension* find(std::string_view name) const;
};

/// Takes the text in lower case, and fails with the reason if it is no ISA string.
IsaString splitIsaString(std::string_view text);

}  // namespace onnx2rv
