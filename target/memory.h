// A memory, the caches in front of it, and how long a core waits for them.
#pragma once

#include <cstdint>
#include <limits>
#include <optional>
#include <span>
#include <string>
#include <vector>

namespace onnx2rv {

/// What it costs to read past one cache, or to read a memory that has none.
struct Waits {
  /// The memory is fetched in lines of this size, and each fetch takes this long.
  int64_t lineBytes;
  int64_t lineCycles;
  /// A cache of this size keeps the lines that have been fetched. It is 0 where there is none.
  int64_t cacheBytes = 0;
  int64_t cacheWays = 8;
  /// Serial flash needs no new command for the line after the last one, if that is asked for within `burstCycles`.
  int64_t nextLineCycles = lineCycles;
  int64_t burstCycles = INT64_MAX;
};

struct Memory {
  uint64_t origin = 0;
  int64_t bytes = INT64_MAX;
  /// There is one entry for each level of cache, the nearest first, and none for a memory that never waits.
  std::vector<Waits> waits{};
  /// The same for fetching instructions.
  std::vector<Waits> codeWaits{};
  /// The board's word for a further RAM, such as PSRAM.
  std::string name{};
};

/// How a routine goes through one tensor, one constant, or its own code.
struct Traffic {
  /// The pace of a loop that does nothing but fetch, and that of reads in no known order.
  static constexpr double kBurst = 0;
  static constexpr double kScattered = std::numeric_limits<double>::infinity();

  double accesses = 0;
  double bytes = 0;
  /// It goes from start to end this many times.
  double rounds = 1;
  /// Within a round it reads only the latest this many bytes again. If that is not known, it may be any of them.
  std::optional<double> heldBytes{};
  /// Code and other data take this much of the same cache meanwhile.
  double besideBytes = 0;
  double cyclesPerByte = kScattered;
  /// Whether a burst has gone ahead, so that even the first of these reads is a second one.
  bool isPrefetched = false;

  /// A loop that goes down a column takes `length` steps of `stride` bytes each time, and `steps` in all.
  struct Walk {
    int64_t stride;
    int64_t length;
    double steps;
  };
  std::optional<Walk> walk{};

  /// With typical data it passes over this share of all that is counted here, in runs of this many bytes.
  struct Skips {
    double share;
    double runBytes;
  };
  std::optional<Skips> skips{};
};

/// Whether the cache can hold `length` elements that lie `stride` bytes apart. A stride that shares a factor with the
/// size of a way keeps to a few of the sets.
bool holdsColumn(const Waits& cache, int64_t stride, int64_t length);

/// Returns the cycles that the core waits during the traffic of something of `size` bytes, which was last used
/// `sinceBytes` of other traffic ago.
double stallsOf(const Traffic& traffic, double size, std::span<const Waits> levels,
                double sinceBytes = std::numeric_limits<double>::infinity());

}  // namespace onnx2rv
