// The memory plan: a place in the arena, or in a slower RAM, for every value that is not a constant, and for each
// kernel's scratch.
#pragma once

#include <functional>
#include <unordered_map>
#include <vector>

#include "ir/function.h"
#include "ir/memory/regions.h"

namespace onnx2rv::ir {

/// The arena, and every buffer that needs it, starts at a multiple of this.
constexpr int64_t kArenaAlignment = 8;

/// What the kernel of one instruction asks for, and what it can bear.
struct MemoryDemand {
  struct Overlap {
    Value operand;
    /// The result may overlap the operand if it starts at least this many bytes before it.
    int64_t lead;
  };

  int64_t scratchBytes = 0;
  /// Operands whose very place the result may take, the most wanted first.
  std::vector<Value> inPlace{};
  std::vector<Overlap> overlaps{};
  /// Whether it runs at the same time as the instruction before it. Such instructions overlap no operand, and
  /// take the place of none that another of them reads.
  bool besidePrevious = false;
  /// These are its loads and stores in each value, and in its scratch.
  std::vector<std::pair<Value, double>> accesses{};
  double scratchAccesses = 0;
};

/// A part of the arena, for as long as it is in use.
struct PlacedBuffer {
  int64_t offset;
  int64_t bytes;
  /// Both ends are included.
  int64_t firstStep;
  int64_t lastStep;
  /// The values that the buffer holds, one after another. A kernel's scratch holds none.
  std::vector<Value> values{};
};

/// Its offsets are places, as ir/memory/regions.h defines them.
struct MemoryPlan {
  std::unordered_map<Value, int64_t> offsets;
  /// The scratch is keyed by the instruction's result.
  std::unordered_map<Value, int64_t> scratchOffsets;
  /// This is keyed by the result too. It sums the buffers that are alive while the instruction runs.
  std::unordered_map<Value, int64_t> bytesInUse;
  int64_t bytes = 0;
  std::vector<PlacedBuffer> buffers{};
  /// Each block has the steps of its instructions and of its terminator here.
  std::vector<std::vector<int64_t>> steps{};
  /// `bytes` is what the arena needs, and these are the needs of the regions from 1 on.
  std::vector<int64_t> regionBytes{};
};

/// `demands` is by the instruction's result. Whatever a terminator moves shares its target's place if it can.
/// Each of `capacities` limits one region, from the arena on, and sends what is left to the next.
MemoryPlan planMemory(const Function& function, const std::unordered_map<Value, MemoryDemand>& demands,
                      std::span<const int64_t> capacities = {});

}  // namespace onnx2rv::ir
