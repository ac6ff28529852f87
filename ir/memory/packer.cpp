// Each buffer in turn takes the lowest offset that is free for its whole life. The order decides the result, so a
// few natural orders are tried, and the best is then improved by a search of fixed length.
// That looks at every pair of buffers in use together. Where thousands are, one sweep through time places them instead.
#include "ir/memory/packer.h"

#include <algorithm>
#include <map>
#include <numeric>
#include <random>
#include <set>
#include <utility>

#include "support/rounding.h"

namespace onnx2rv::ir {
namespace {

using Order = std::vector<size_t>;

/// Another buffer in use at the same time. This one must start at least `below` bytes under that one's start, or
/// at least `above` bytes over it.
struct Neighbour {
  size_t buffer;
  int64_t below;
  int64_t above;
};

template <class Key>
Order sortedBy(const std::vector<Buffer>& buffers, Key key) {
  Order order(buffers.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::stable_sort(order, std::greater(), [&](size_t index) { return key(buffers[index]); });
  return order;
}

class Packer {
 public:
  Packer(const std::vector<Buffer>& buffers, const std::vector<OverlapPermit>& permits)
      : buffers_(buffers), neighbours_(buffers.size()) {
    Order inUse;
    for (const size_t index : sortedBy(buffers, [](const Buffer& buffer) { return -buffer.first; })) {
      if (buffers[index].bytes == 0) continue;
      std::erase_if(inUse, [&](size_t other) { return buffers[other].last < buffers[index].first; });
      for (const size_t other : inUse) {
        neighbours_[index].push_back({other, buffers[index].bytes, buffers[other].bytes});
        neighbours_[other].push_back({index, buffers[other].bytes, buffers[index].bytes});
      }
      pairs_ += inUse.size();
      inUse.push_back(index);
    }
    for (const auto& [result, operand, lead] : permits) {
      for (Neighbour& neighbour : neighbours_[result]) {
        if (neighbour.buffer == operand) neighbour.below = std::min(neighbour.below, lead);
      }
      for (Neighbour& neighbour : neighbours_[operand]) {
        if (neighbour.buffer == result) neighbour.above = std::min(neighbour.above, lead);
      }
    }
  }

  size_t workPerOrder() const { return buffers_.size() + pairs_ + 1; }

  Placement place(const Order& order) const {
    constexpr int64_t kUnplaced = -1;
    Placement packing{std::vector(buffers_.size(), kUnplaced)};
    std::vector<std::pair<int64_t, int64_t>> forbidden;  // open intervals
    for (const size_t index : order) {
      forbidden.clear();
      for (const auto& [other, below, above] : neighbours_[index]) {
        const int64_t start = packing.offsets[other];
        if (start != kUnplaced) forbidden.emplace_back(start - below, start + above);
      }
      std::ranges::sort(forbidden);
      int64_t offset = 0;
      for (const auto& [from, to] : forbidden) {
        if (offset > from && offset < to) offset = roundUp(to, buffers_[index].alignment);
      }
      packing.offsets[index] = offset;
      packing.bytes = std::max(packing.bytes, offset + buffers_[index].bytes);
    }
    return packing;
  }

 private:
  const std::vector<Buffer>& buffers_;
  std::vector<std::vector<Neighbour>> neighbours_;
  size_t pairs_ = 0;
};

/// Hands out the smallest hole that is large enough, or else room at the top.
class Heap {
 public:
  int64_t take(int64_t bytes) {
    const auto fitting = holesBySize_.lower_bound({bytes, 0});
    if (fitting == holesBySize_.end()) return std::exchange(top_, top_ + bytes);
    const auto [size, offset] = *fitting;
    close(holes_.find(offset));
    if (size > bytes) open(offset + bytes, size - bytes);
    return offset;
  }

  void giveBack(int64_t offset, int64_t bytes) {
    int64_t end = offset + bytes;
    if (const auto after = holes_.find(end); after != holes_.end()) end += close(after);
    if (auto before = holes_.lower_bound(offset); before != holes_.begin()) {
      if (--before; before->first + before->second == offset) offset -= close(before);
    }
    if (end == top_) {
      top_ = offset;
    } else {
      open(offset, end - offset);
    }
  }

 private:
  void open(int64_t offset, int64_t bytes) {
    holes_.emplace(offset, bytes);
    holesBySize_.emplace(bytes, offset);
  }

  /// Returns its size.
  int64_t close(std::map<int64_t, int64_t>::iterator hole) {
    const int64_t bytes = hole->second;
    holesBySize_.erase({bytes, hole->first});
    holes_.erase(hole);
    return bytes;
  }

  /// The holes are kept as a map from offset to size, and as pairs of size and offset.
  std::map<int64_t, int64_t> holes_;
  std::set<std::pair<int64_t, int64_t>> holesBySize_;
  int64_t top_ = 0;
};

Placement sweep(const std::vector<Buffer>& buffers) {
  const int64_t alignment = std::ranges::max(buffers, {}, &Buffer::alignment).alignment;
  const auto roomFor = [&](size_t index) { return roundUp(std::max<int64_t>(buffers[index].bytes, 1), alignment); };
  const Order byEnd = sortedBy(buffers, [](const Buffer& buffer) { return -buffer.last; });
  auto ending = byEnd.begin();
  Heap heap;
  Placement packing{std::vector<int64_t>(buffers.size())};
  for (const size_t index : sortedBy(buffers, [](const Buffer& own) { return std::pair(-own.first, own.last); })) {
    for (; buffers[*ending].last < buffers[index].first; ++ending)
      heap.giveBack(packing.offsets[*ending], roomFor(*ending));
    packing.offsets[index] = heap.take(roomFor(index));
    packing.bytes = std::max(packing.bytes, packing.offsets[index] + buffers[index].bytes);
  }
  return packing;
}

Placement sweepEitherWay(std::vector<Buffer> buffers) {
  const Placement forwards = sweep(buffers);
  for (Buffer& buffer : buffers) buffer = {buffer.bytes, buffer.alignment, -buffer.last, -buffer.first};
  return std::ranges::min(forwards, sweep(buffers), {}, &Placement::bytes);
}

bool isCrowded(const std::vector<Buffer>& buffers) {
  constexpr int64_t kPairsForAnyModel = 500'000;
  constexpr int64_t kPairsPerBuffer = 64;
  const Order byStart = sortedBy(buffers, [](const Buffer& buffer) { return -buffer.first; });
  int64_t pairs = 0;
  for (auto own = byStart.begin(); own != byStart.end(); ++own) {
    const auto startsInside = [&](size_t other) { return buffers[other].first <= buffers[*own].last; };
    pairs += std::partition_point(own + 1, byStart.end(), startsInside) - (own + 1);
  }
  return pairs > kPairsForAnyModel + kPairsPerBuffer * std::ssize(buffers);
}

}  // namespace

Placement pack(const std::vector<Buffer>& buffers, const std::vector<OverlapPermit>& permits) {
  if (buffers.empty()) return {};
  if (isCrowded(buffers)) return sweepEitherWay(buffers);
  const Packer packer(buffers, permits);
  Order bestOrder;
  Placement best{{}, INT64_MAX};
  const auto consider = [&](Order order) {
    Placement packing = packer.place(order);
    if (packing.bytes > best.bytes) return;
    best = std::move(packing);
    bestOrder = std::move(order);
  };
  // A result overlaps its operand from below, so later buffers go first.
  consider(sortedBy(buffers, [](const Buffer& buffer) { return std::pair(buffer.last, buffer.bytes); }));
  consider(sortedBy(buffers, [](const Buffer& buffer) { return buffer.bytes * (buffer.last - buffer.first + 1); }));
  consider(sortedBy(buffers, [](const Buffer& buffer) { return std::pair(buffer.bytes, buffer.last); }));

  // Bands of a result wait for each other, and stack up without gaps if the one that waits longest lies lowest.
  consider(sortedBy(buffers, [](const Buffer& buffer) { return buffer.last - buffer.first; }));

  constexpr size_t kSearchWork = 600'000;
  std::minstd_rand random;  // NOLINT(cert-msc32-c,cert-msc51-cpp): the same model must give the same plan
  for (size_t attempts = std::min(kSearchWork / packer.workPerOrder(), 100 * buffers.size()); attempts > 0;
       --attempts) {
    Order order = bestOrder;
    const auto from = order.begin() + static_cast<ptrdiff_t>(random() % order.size());
    const size_t moved = *from;
    order.erase(from);
    order.insert(order.begin() + static_cast<ptrdiff_t>(random() % (order.size() + 1)), moved);
    consider(std::move(order));
  }
  return best;
}

}  // namespace onnx2rv::ir
