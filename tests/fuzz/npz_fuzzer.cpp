// NumPy's .npz archives.
#include "data/npz.h"
#include "tests/fuzz/fuzz.h"

namespace onnx2rv::fuzz {

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {  // NOLINT(readability-identifier-naming)
  return feed(data, size, [](std::string_view contents) {
    for (const data::NpzMember& member : data::listNpz(contents)) member.unpack();
  });
}

}  // namespace onnx2rv::fuzz
