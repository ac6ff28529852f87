// A board.json.
#include "target/board_file.h"
#include "tests/fuzz/fuzz.h"

namespace onnx2rv::fuzz {

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {  // NOLINT(readability-identifier-naming)
  return feed(data, size,
              [](std::string_view bytes) { parseBoardFile(bytes, [](const std::string& name) { return name; }); });
}

}  // namespace onnx2rv::fuzz
