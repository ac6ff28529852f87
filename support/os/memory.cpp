#include "support/os/memory.h"

#include <sys/mman.h>

namespace onnx2rv {

Bytes zeroedBytes(int64_t size) {
  Bytes bytes;
  bytes.reserve(size);
#ifdef MADV_HUGEPAGE
  constexpr size_t kHugePage = 2 << 20;
  void* start = bytes.data();
  size_t room = size;
  if (std::align(kHugePage, kHugePage, start, room) != nullptr)
    madvise(start, room / kHugePage * kHugePage, MADV_HUGEPAGE);
#endif
  bytes.resize(size);
  return bytes;
}

}  // namespace onnx2rv
