#include "support/os/descriptor.h"

#include <unistd.h>

namespace onnx2rv {

Descriptor& Descriptor::operator=(Descriptor&& other) noexcept {
  std::swap(number_, other.number_);
  return *this;
}

Descriptor::~Descriptor() {
  if (number_ >= 0) close(number_);
}

}  // namespace onnx2rv
