// What the cost models of the generators add up.
#pragma once

#include <algorithm>
#include <cstdint>

#include "backend/goal.h"

namespace onnx2rv::backend {

/// In instructions and in bytes.
struct Cost {
  double executed = 0;
  double code = 0;
  double scratch = 0;
  double addedWeights = 0;

  /// All of it, in executed instructions.
  double priceFor(Goal goal) const {
    // Weights take flash as code does. Past the size of a large cache, each pass over them waits for memory too.
    constexpr double kCachedBytes = 2 << 20;
    const Prices prices = pricesFor(goal);
    const double weights = addedWeights + 4 * std::max(addedWeights - kCachedBytes, 0.0);
    return executed + (code + weights / 4) * prices.codeInstruction + scratch * prices.ramByte;
  }
};

inline double real(int64_t count) { return static_cast<double>(count); }

}  // namespace onnx2rv::backend
