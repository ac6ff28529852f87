// What a vector value holds.
#pragma once

#include <algorithm>
#include <bit>

#include "backend/machine/reg.h"
#include "target/isa.h"

namespace onnx2rv::backend {

/// How many elements a vector operation works on. The number is never left to the hardware, so code that is tuned for
/// the VLEN that `--march` promises gives the same results on any larger one.
struct Lanes {
  int64_t count;
  /// A power of two: what the registers of such a value could hold. It fixes the group for each size of element.
  int64_t capacity;
  /// If set, it holds the count at run time, which is at most `count`.
  Reg counter{};

  /// Returns that many lanes in the fewest registers.
  static Lanes of(int64_t count, const Isa& isa) {
    // A core need not have a fraction of a register that is smaller than this.
    const int64_t least = std::max(isa.vectorBytes() / 4, 1);
    return {count, std::max(least, static_cast<int64_t>(std::bit_ceil(static_cast<uint64_t>(count))))};
  }

  bool operator==(const Lanes&) const = default;
};

constexpr int kVectorRegisters = 32;
constexpr int kLargestGroup = 8;

struct VectorType {
  Lanes lanes;
  /// 0 for a mask.
  int elementBytes;

  bool isMask() const { return elementBytes == 0; }
  VectorType withElements(int bytes) const { return {lanes, bytes}; }
  /// The size of its group.
  int registers(const Isa& isa) const {
    return static_cast<int>(std::max<int64_t>(lanes.capacity * elementBytes / isa.vectorBytes(), 1));
  }

  bool operator==(const VectorType&) const = default;
};

}  // namespace onnx2rv::backend
