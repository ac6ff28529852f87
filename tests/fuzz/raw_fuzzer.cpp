// Raw data.
#include "data/input_form.h"
#include "tests/fuzz/input_forms.h"

namespace onnx2rv::fuzz {

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {  // NOLINT(readability-identifier-naming)
  return feed(data, size, [](std::string_view contents) { data::parseRaw(contents, inputFormFor(contents)); });
}

}  // namespace onnx2rv::fuzz
