#include "tests/support/random.h"

#include <algorithm>
#include <cmath>
#include <cstdlib>

namespace onnx2rv::tests {

int seedCount(int usual) {
  const char* wanted = std::getenv("ONNX2RV_SEEDS");
  return wanted == nullptr ? usual : std::max(usual, std::stoi(wanted));
}

ir::Tensor Random::tensor(const ir::Dims& dims, double low, double high) {
  return generateTensor(ir::ElementType::Float32, dims, [&](int64_t) {
    return roundedTo(ir::ElementType::Float32, std::round(real(low, high) * 0x1p16) * 0x1p-16);
  });
}

}  // namespace onnx2rv::tests
