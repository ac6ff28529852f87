// The description of a model that an ELF carries.
#include "backend/link/manifest.h"
#include "tests/fuzz/fuzz.h"

namespace onnx2rv::fuzz {

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {  // NOLINT(readability-identifier-naming)
  return feed(data, size, [](std::string_view bytes) { backend::toJson(backend::parseManifest(std::string(bytes))); });
}

}  // namespace onnx2rv::fuzz
