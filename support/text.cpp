#include "support/text.h"

#include "support/utf8.h"

namespace onnx2rv {

std::string printable(std::string_view name) {
  return escapedUnless(name, [](uint32_t code) {
    const bool breaksOrReordersLine = (code >= 0x2028 && code <= 0x202e) || (code >= 0x2066 && code <= 0x2069);
    return !isControl(code) && code != '\\' && !breaksOrReordersLine;
  });
}

}  // namespace onnx2rv
