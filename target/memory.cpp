#include "target/memory.h"

#include <algorithm>
#include <cmath>
#include <numeric>

namespace onnx2rv {
namespace {

/// Returns the share of the lines of a loop over `bytes` that the cache has lost when the loop comes round again.
/// Whatever else is in use takes a way of every set that it touches, and past the cache's size each set in turn loses
/// all its lines, because the oldest is always the next to be needed.
double missShareOf(double bytes, double besideBytes, const Waits& level) {
  const auto cache = static_cast<double>(level.cacheBytes);
  const auto ways = static_cast<double>(level.cacheWays);
  const double way = cache / ways;
  const double excess = bytes + std::max(besideBytes, std::min(way, cache / 2)) - cache;
  // With few ways, things that would fit together still meet in some sets by chance.
  const double collisions = std::pow(std::min(bytes / cache, 1.0) * std::min(besideBytes / cache, 1.0), ways / 2) / 4;
  return std::min(std::max(excess / (way + way / ways), 0.0) + collisions, 1.0);
}

double uncachedStallsOf(const Traffic& traffic, const Waits& level) {
  const double lines = std::max(traffic.accesses, traffic.bytes / static_cast<double>(level.lineBytes));
  // The scheduler reorders a kernel's loads, so only a plain copy keeps to the order of the addresses.
  const double commands = traffic.cyclesPerByte == Traffic::kBurst ? traffic.rounds : traffic.accesses;
  return lines * static_cast<double>(level.nextLineCycles) +
         std::min(commands, lines) * static_cast<double>(level.lineCycles - level.nextLineCycles);
}

/// Where the cache cannot hold a column, each step fetches a line, and the next column finds none of them.
double linesLostIn(const Traffic::Walk& walk, const Waits& level) {
  return holdsColumn(level, walk.stride, walk.length) ? 0 : walk.steps;
}

double cachedStallsOf(const Traffic& traffic, double size, double sinceBytes, const Waits& level) {
  const auto missed = [&](double bytes) { return missShareOf(bytes, traffic.besideBytes, level); };
  const double distinct = std::min(size, traffic.bytes);
  const double inRounds = std::min(size * traffic.rounds, traffic.bytes);
  const double fetched = distinct * missed(sinceBytes + size) + (inRounds - distinct) * missed(size);
  const double fetchedAgain =
      (traffic.bytes - (traffic.isPrefetched ? 0 : inRounds)) * missed(traffic.heldBytes.value_or(size));

  const auto line = static_cast<double>(level.lineBytes);
  // An unrolled loop loads in bunches, so its longest pause is several times its mean one.
  constexpr double kBunching = 3;
  const bool inSequence = kBunching * traffic.cyclesPerByte * line <= static_cast<double>(level.burstCycles);
  const auto price = static_cast<double>(inSequence ? level.nextLineCycles : level.lineCycles);
  // What a burst has fetched and the cache has lost, the kernel fetches again at its own pace.
  const double priceAgain = traffic.cyclesPerByte == Traffic::kBurst ? static_cast<double>(level.lineCycles) : price;
  const double ofWalk = traffic.walk ? linesLostIn(*traffic.walk, level) * static_cast<double>(level.lineCycles) : 0;
  return std::max((fetched * price + fetchedAgain * priceAgain) / line, ofWalk);
}

/// A line is saved only if all the runs in it are skipped, and the first line after a gap needs a new command.
double shareLeftBy(const Traffic::Skips& skips, const Waits& level) {
  const double runsInLine = static_cast<double>(level.lineBytes) / skips.runBytes;
  const double fetched = 1 - std::pow(skips.share, 1 + runsInLine);
  const double gaps = skips.share * (1 - skips.share) * runsInLine;
  const double priceOfGap = static_cast<double>(level.lineCycles - level.nextLineCycles) /
                            static_cast<double>(std::max<int64_t>(level.nextLineCycles, 1));
  return std::min(fetched + gaps * priceOfGap, 1.0);
}

}  // namespace

bool holdsColumn(const Waits& cache, int64_t stride, int64_t length) {
  const int64_t spacing = std::max(std::gcd(stride, cache.cacheBytes / cache.cacheWays), cache.lineBytes);
  return stride < cache.lineBytes || length <= cache.cacheBytes / spacing;
}

double stallsOf(const Traffic& traffic, double size, std::span<const Waits> levels, double sinceBytes) {
  double stalls = 0;
  for (const Waits& level : levels) {
    const double whole =
        level.cacheBytes > 0 ? cachedStallsOf(traffic, size, sinceBytes, level) : uncachedStallsOf(traffic, level);
    stalls += whole * (traffic.skips ? shareLeftBy(*traffic.skips, level) : 1);
  }
  return stalls;
}

}  // namespace onnx2rv
