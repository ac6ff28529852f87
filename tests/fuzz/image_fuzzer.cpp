// PNG and JPEG files, and their resizing.
#include "data/image.h"
#include "tests/fuzz/input_forms.h"

namespace onnx2rv::fuzz {

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {  // NOLINT(readability-identifier-naming)
  return feed(data, size, [](std::string_view contents) {
    data::Notes notes;
    data::parseImage(contents, inputFormFor(contents), {{0.5}, {0.25}}, notes);
  });
}

}  // namespace onnx2rv::fuzz
