#include "support/error.h"

namespace onnx2rv {

void throwUserError(fmt::string_view format, fmt::format_args arguments) {
  throw UserError(fmt::vformat(format, arguments));
}

void bug(std::string_view what, const char* file, int line) {
  throw InternalError(std::string(what), fmt::format("{}:{}", file, line));
}

}  // namespace onnx2rv
