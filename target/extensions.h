// The names that an ISA string may hold, and what each brings with it. extensions.cpp has the one table of them.
#pragma once

#include <cstdint>
#include <span>
#include <string_view>
#include <vector>

namespace onnx2rv {

struct Extension {
  enum class Kind : uint8_t {
    /// Generated code has none of its instructions, except those of the extensions that it implies.
    Unused,
    /// Generated code may need it, so a core that runs the code must have it.
    Used,
    /// A profile stands at the start of a string, in place of the width and the base.
    Profile,
  };

  std::string_view name;
  /// The names are separated by spaces.
  std::string_view implies{};
  Kind kind = Kind::Unused;
  /// This extension has taken over the encodings of that one, so no core has both.
  std::string_view displaces{};

  std::vector<std::string_view> implied() const;
};

std::span<const Extension> allExtensions();
/// Returns null for a name that the table lacks.
const Extension* findExtension(std::string_view name);

}  // namespace onnx2rv
