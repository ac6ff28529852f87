// The two loops on which the host's own linear algebra spends its time. The pragmas let them use vectors, at the price
// of a sum in no fixed order.
#pragma once

#include <cstdint>

namespace onnx2rv {

template <class Scalar>
Scalar dotProduct(const Scalar* a, const Scalar* b, int64_t count) {
  Scalar sum = 0;
#pragma omp simd reduction(+ : sum)
  for (int64_t index = 0; index < count; ++index) sum += a[index] * b[index];
  return sum;
}

/// The two ranges must not overlap.
template <class Scalar>
void addMultiple(Scalar* sums, Scalar factor, const Scalar* terms, int64_t count) {
#pragma omp simd
  for (int64_t index = 0; index < count; ++index) sums[index] += factor * terms[index];
}

}  // namespace onnx2rv
