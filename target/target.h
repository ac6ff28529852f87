// All that the compiler knows of the machine which it compiles for: its ISA, its core and its memories.
#pragma once

#include <optional>
#include <vector>

#include "target/core.h"
#include "target/isa.h"

namespace onnx2rv {

/// What it costs to read a memory that makes the core wait.
struct Waits {
  /// The memory is fetched in lines of this size, and each fetch takes this long.
  int64_t lineBytes;
  int64_t lineCycles;
  /// A cache of this size keeps the lines that have been fetched. It is 0 where there is none.
  int64_t cacheBytes = 0;
};

struct Memory {
  uint64_t origin = 0;
  int64_t bytes = INT64_MAX;
  std::optional<Waits> waits{};
};

struct Target {
  Isa isa;
  Core core = genericCore();
  /// The code and the weights lie here.
  Memory flash{};
  /// The arena lies here.
  Memory ram{};
};

}  // namespace onnx2rv
