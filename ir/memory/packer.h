// Gives buffers with known lifetimes their offsets in one arena. It knows nothing of tensors.
#pragma once

#include <cstddef>
#include <cstdint>
#include <vector>

namespace onnx2rv::ir {

struct Buffer {
  int64_t bytes;
  int64_t alignment;
  /// The steps at which it is in use, both included.
  int64_t first;
  int64_t last;
  /// The loads and stores that it takes in one run.
  double accesses = 0;
};

/// Lets two buffers that are in use together share memory, if `result` starts at least `lead` bytes before `operand`.
struct OverlapPermit {
  size_t result;
  size_t operand;
  int64_t lead;
};

struct Placement {
  std::vector<int64_t> offsets;
  int64_t bytes = 0;
};

Placement pack(const std::vector<Buffer>& buffers, const std::vector<OverlapPermit>& permits);

}  // namespace onnx2rv::ir
