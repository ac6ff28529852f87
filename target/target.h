// All that the compiler knows of the machine which it compiles for: its ISA, its core and its memories.
#pragma once

#include <vector>

#include "target/core.h"
#include "target/isa.h"
#include "target/memory.h"

namespace onnx2rv {

struct Target {
  Isa isa;
  Core core = genericCore();
  /// The code and the weights lie here.
  Memory flash{};
  /// The arena lies here.
  Memory ram{};
  /// These take the tensors that the arena has no room for, the fastest first.
  std::vector<Memory> moreRam{};
};

}  // namespace onnx2rv
