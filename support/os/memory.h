// Large buffers.
#pragma once

#include "support/bytes.h"

namespace onnx2rv {

/// Returns `size` zeros. A large buffer asks for huge pages, since faulting in small ones takes longer than filling
/// them.
Bytes zeroedBytes(int64_t size);

}  // namespace onnx2rv
