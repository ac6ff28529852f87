#include "ir/element_type.h"

#include <array>

namespace onnx2rv::ir {
namespace {

enum class Kind : uint8_t { Unsigned, Signed, Float };

struct TypeFacts {
  std::string_view name;
  int bytes;
  Kind kind;
};

// The rows are in the order of ElementType.
constexpr auto kTypes = std::to_array<TypeFacts>({
    {"bool", 1, Kind::Unsigned},
    {"int8", 1, Kind::Signed},
    {"uint8", 1, Kind::Unsigned},
    {"int16", 2, Kind::Signed},
    {"uint16", 2, Kind::Unsigned},
    {"int32", 4, Kind::Signed},
    {"uint32", 4, Kind::Unsigned},
    {"int64", 8, Kind::Signed},
    {"uint64", 8, Kind::Unsigned},
    {"float32", 4, Kind::Float},
    {"float64", 8, Kind::Float},
});

const TypeFacts& factsOf(ElementType type) { return kTypes[static_cast<size_t>(type)]; }

}  // namespace

std::string_view nameOf(ElementType type) { return factsOf(type).name; }

std::optional<ElementType> elementTypeNamed(std::string_view name) {
  for (size_t index = 0; index < kTypes.size(); ++index) {
    if (kTypes[index].name == name) return static_cast<ElementType>(index);
  }
  return std::nullopt;
}

int bytesOf(ElementType type) { return factsOf(type).bytes; }
bool isFloat(ElementType type) { return factsOf(type).kind == Kind::Float; }
bool isUnsigned(ElementType type) { return factsOf(type).kind == Kind::Unsigned; }

}  // namespace onnx2rv::ir
