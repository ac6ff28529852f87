// What the fuzz targets share.
#pragma once

#include <cstdint>
#include <string_view>

#include "support/error.h"

namespace onnx2rv::fuzz {

/// Bad input may end in a UserError. Any other exception escapes, and libFuzzer reports it as a crash.
template <class Reader>
int feed(const uint8_t* data, size_t size, Reader reader) {
  try {
    reader(std::string_view(reinterpret_cast<const char*>(data), size));
  } catch (const UserError&) {
    return 0;
  }
  return 0;
}

}  // namespace onnx2rv::fuzz
