// What one hart ran inside the model, as a graph of blocks with counted edges. Waiting for other harts is left out.
#pragma once

#include <optional>
#include <vector>

#include "support/bytes.h"

namespace onnx2rv::sim {

struct Trace {
  /// Straight-line code as QEMU cut it. QEMU makes a block anew for each vector type that it runs under.
  struct Block {
    uint64_t address;
    Bytes code;
  };
  struct Edge {
    /// An edge has no source on entering the model, or after a wait.
    std::optional<size_t> from;
    size_t to;
    uint64_t count;
  };

  /// The blocks are in the order in which any hart first ran them.
  std::vector<Block> blocks;
  std::vector<Edge> edges;
  uint64_t instructions = 0;
};

}  // namespace onnx2rv::sim
