// NumPy's .npy files, and their conversion to an input's type.
#include "data/npy.h"
#include "data/tensor_file.h"
#include "tests/fuzz/input_forms.h"

namespace onnx2rv::fuzz {

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {  // NOLINT(readability-identifier-naming)
  return feed(data, size, [](std::string_view contents) {
    convertData(data::parseNpy(contents).values, inputFormFor(contents).type);
  });
}

}  // namespace onnx2rv::fuzz
