#include "frontend/operators/registry.h"

#include "frontend/operators/families.h"

namespace onnx2rv::frontend {

Registry::Registry() {
  constexpr std::array kFamilies{
#define OPERATOR_FAMILY(family) family,
#include "frontend/operators/families.def"
#undef OPERATOR_FAMILY
  };
  for (const auto family : kFamilies) {
    for (const Operator& entry : family()) {
      ensure(operators_.try_emplace({entry.domain, entry.name}, entry).second, "an operator is listed twice");
    }
  }
}

const Operator* Registry::find(const std::string& domain, const std::string& name) const {
  const auto entry = operators_.find({domain, name});
  return entry == operators_.end() ? nullptr : &entry->second;
}

}  // namespace onnx2rv::frontend
