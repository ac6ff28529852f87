#include "target/isa_drafts.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>

#include "support/algorithms.h"

namespace onnx2rv {
namespace {

/// These exist only beside a draft of V.
constexpr auto kDraftVectorNames =
    std::to_array<std::string_view>({"xtheadvector", "xtheadv", "xtheadzvamo", "zvamo", "zvediv", "zvlsseg", "zvqmac"});

bool isOfVectors(const NamedExtension& extension) { return extension.name == "v" || extension.name.starts_with("zv"); }

/// The drafts of later additions, such as zvfh0p1, build on V 1.0.
bool namesDraftVectors(const NamedExtension& extension) {
  const bool isVectorUnit = extension.name == "v" || extension.name.starts_with("zve");
  return (isVectorUnit && extension.majorVersion == 0) || contains(kDraftVectorNames, extension.name);
}

/// Only V 1.0 has that version, and the extensions whose names begin with Zv.
bool provesRatifiedVectors(const NamedExtension& extension) {
  return extension.name == "v" ? extension.majorVersion.has_value() : isOfVectors(extension);
}

bool hasBareV(const IsaString& isa) {
  return isa.find("v") != nullptr && std::ranges::none_of(isa.extensions, provesRatifiedVectors);
}

/// Returns the name that follows the V.
std::string neighbourOfV(const IsaString& isa) {
  const NamedExtension* next = isa.find("v") + 1;
  return next == isa.extensions.data() + isa.extensions.size() ? "" : next->name;
}

/// Says how the string shows a draft of V, or is empty.
std::string signOfDraftVectors(const IsaString& isa) {
  const auto named = std::ranges::find_if(isa.extensions, namesDraftVectors);
  if (named != isa.extensions.end()) return fmt::format("{} means a draft of the vector extension", named->spelling);
  if (!hasBareV(isa)) return "";
  // Linux stopped printing the privilege modes before it supported V 1.0.
  if (isa.find("s") != nullptr || isa.find("u") != nullptr)
    return "a v beside s or u is how older kernels show the draft 0.7.1 of the vector extension";
  if (neighbourOfV(isa) == "xtheadc")
    return "a v just before xtheadc is how older tools name the draft 0.7.1 of the vector extension";
  return "";
}

bool isDraftOfBitManipulation(const NamedExtension& extension) {
  return extension.majorVersion == 0 && (extension.name == "b" || extension.name == "zba" || extension.name == "zbb");
}

}  // namespace

std::vector<std::string> removeDrafts(IsaString& isa) {
  std::vector<std::string> notes;
  if (const std::string sign = signOfDraftVectors(isa); !sign.empty()) {
    notes.push_back(
        fmt::format("{}, which cannot run V 1.0, so the code is scalar; for a core that has V 1.0, write "
                    "a string such as rv{}gcv",
                    sign, isa.xlen));
    std::erase_if(isa.extensions, isOfVectors);
    // The draft keeps one name, so that a library which was built for it is not taken for a scalar one.
    isa.extensions.push_back({"xtheadvector", "xtheadvector"});
  } else if (hasBareV(isa) && neighbourOfV(isa) == "xthead") {
    notes.emplace_back(
        "this is taken for V 1.0, as a K230's kernel means it; the Milk-V Duo's SDK means the draft 0.7.1 by the same "
        "string, so for a C906 or a C910 write rv64gc");
  }
  for (const NamedExtension& extension : isa.extensions) {
    if (isDraftOfBitManipulation(extension))
      notes.push_back(fmt::format("{} is a draft whose encodings may differ, so it is not used", extension.spelling));
  }
  std::erase_if(isa.extensions, isDraftOfBitManipulation);
  return notes;
}

}  // namespace onnx2rv
