// Divisions of integers that round in a stated direction.
#pragma once

#include <cstdint>

namespace onnx2rv {

/// Rounds towards minus infinity. The divisor must be positive.
constexpr int64_t floorDivide(int64_t dividend, int64_t divisor) {
  return dividend / divisor - (dividend % divisor < 0 ? 1 : 0);
}
constexpr int64_t ceilDivide(int64_t dividend, int64_t divisor) { return -floorDivide(-dividend, divisor); }
constexpr int64_t roundUp(int64_t value, int64_t multiple) { return ceilDivide(value, multiple) * multiple; }

}  // namespace onnx2rv
