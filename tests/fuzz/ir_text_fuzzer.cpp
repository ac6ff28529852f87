// IR text, as `opt` reads it. Whatever is accepted must print as text that is accepted too.
#include "ir/text/parser.h"
#include "ir/text/printer.h"
#include "tests/fuzz/fuzz.h"

namespace onnx2rv::fuzz {

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {  // NOLINT(readability-identifier-naming)
  return feed(data, size, [](std::string_view text) {
    // A few bytes of `cycle` can ask for gigabytes, which is allowed but would only slow the search.
    if (text.find("cycle") != std::string_view::npos) return;
    const std::string printed = toText(ir::parseFunction(text));
    try {
      ir::parseFunction(printed);
    } catch (const UserError& error) {
      bug(error.what());
    }
  });
}

}  // namespace onnx2rv::fuzz
