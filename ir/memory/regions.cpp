#include "ir/memory/regions.h"

#include <algorithm>
#include <numeric>
#include <optional>
#include <unordered_map>

namespace onnx2rv::ir {
namespace {

/// Lengths and conditions are no larger than this, and the entry points look for those in the arena.
constexpr int64_t kAlwaysFastBytes = 8;

/// Positions in the list of all the buffers, in order.
using Members = std::vector<size_t>;

class RegionPacker {
 public:
  RegionPacker(const std::vector<Buffer>& buffers, const std::vector<OverlapPermit>& permits)
      : buffers_(buffers), permits_(permits) {}

  Placement packOnly(const Members& members) const {
    std::vector<Buffer> own;
    std::unordered_map<size_t, size_t> positions;
    for (const size_t member : members) {
      positions[member] = own.size();
      own.push_back(buffers_[member]);
    }
    std::vector<OverlapPermit> permits;
    for (const auto& [result, operand, lead] : permits_) {
      if (positions.contains(result) && positions.contains(operand))
        permits.push_back({positions[result], positions[operand], lead});
    }
    return pack(own, permits);
  }

  /// Takes the coldest buffers out of `members` until the rest fit, and returns those.
  Members evict(Members& members, int64_t capacity) const {
    Members evicted;
    for (Placement packing = packOnly(members); packing.bytes > capacity; packing = packOnly(members)) {
      const std::optional<size_t> victim = coldestAtPeak(members, packing);
      if (!victim) break;
      std::erase(members, *victim);
      evicted.push_back(*victim);
    }
    // A small buffer may have gone before a large one, which then made room for both.
    std::ranges::stable_sort(evicted, std::greater(), [&](size_t index) { return buffers_[index].accesses; });
    Members slow;
    for (const size_t candidate : evicted) {
      const auto place = members.insert(std::ranges::upper_bound(members, candidate), candidate);
      if (packOnly(members).bytes <= capacity) continue;
      members.erase(place);
      slow.push_back(candidate);
    }
    std::ranges::sort(slow);
    return slow;
  }

 private:
  /// The peak is wherever the buffer that ends highest is in use.
  std::optional<size_t> coldestAtPeak(const Members& members, const Placement& packing) const {
    const auto endOf = [&](size_t position) { return packing.offsets[position] + buffers_[members[position]].bytes; };
    size_t top = 0;
    for (size_t position = 0; position < members.size(); ++position)
      top = endOf(position) > endOf(top) ? position : top;
    const Buffer& highest = buffers_[members[top]];
    const auto heatOf = [&](size_t index) {
      return buffers_[index].accesses / static_cast<double>(buffers_[index].bytes);
    };
    std::optional<size_t> coldest;
    for (const size_t member : members) {
      const Buffer& buffer = buffers_[member];
      if (buffer.bytes <= kAlwaysFastBytes || buffer.last < highest.first || buffer.first > highest.last) continue;
      if (!coldest || heatOf(member) < heatOf(*coldest)) coldest = member;
    }
    return coldest;
  }

  const std::vector<Buffer>& buffers_;
  const std::vector<OverlapPermit>& permits_;
};

}  // namespace

RegionPlacement packRegions(const std::vector<Buffer>& buffers, const std::vector<OverlapPermit>& permits,
                            std::span<const int64_t> capacities) {
  const RegionPacker packer(buffers, permits);
  RegionPlacement result{std::vector<int64_t>(buffers.size())};
  Members members(buffers.size());
  std::iota(members.begin(), members.end(), 0);
  for (size_t region = 0; region == 0 || !members.empty(); ++region) {
    Members slower = region < capacities.size() ? packer.evict(members, capacities[region]) : Members();
    const Placement packing = packer.packOnly(members);
    for (size_t position = 0; position < members.size(); ++position)
      result.places[members[position]] = startOfRegion(region) + packing.offsets[position];
    result.bytes.push_back(packing.bytes);
    members = std::move(slower);
  }
  return result;
}

}  // namespace onnx2rv::ir
