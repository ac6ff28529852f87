#include "ir/encoding.h"

#include <algorithm>
#include <numeric>

#include "support/rounding.h"

namespace onnx2rv::ir {
namespace {

/// Joins neighbouring blocks along one axis, as far as they all have the same scales and zero points.
void joinBlocksAlong(Encoding& encoding, size_t axis) {
  const Dims counts = encoding.blockCounts();
  const int64_t stride = stridesOf(counts)[axis];
  const int64_t entries = std::ssize(encoding.scales);
  const auto indexOf = [&](int64_t entry) { return entry / stride % counts[axis]; };

  // Blocks can be joined in runs whose length divides every index at which something changes.
  int64_t run = 0;
  for (int64_t entry = stride; entry < entries && run != 1; ++entry) {
    const bool changes = encoding.scales[entry] != encoding.scales[entry - stride] ||
                         encoding.zeroPoints[entry] != encoding.zeroPoints[entry - stride];
    if (changes) run = std::gcd(run, indexOf(entry));
  }
  if (run == 0) run = counts[axis];
  if (run == 1) return;

  size_t kept = 0;
  for (int64_t entry = 0; entry < entries; ++entry) {
    if (indexOf(entry) % run != 0) continue;
    encoding.scales[kept] = encoding.scales[entry];
    encoding.zeroPoints[kept] = encoding.zeroPoints[entry];
    ++kept;
  }
  encoding.scales.resize(kept);
  encoding.zeroPoints.resize(kept);
  encoding.block[axis] = std::min(encoding.block[axis] * run, encoding.dims[axis]);
}

}  // namespace

Dims Encoding::blockCounts() const {
  Dims counts;
  for (size_t axis = 0; axis < dims.size(); ++axis) counts.push_back(ceilDivide(dims[axis], block[axis]));
  return counts;
}

Encoding Encoding::simplified() const {
  Encoding joined = *this;
  for (size_t axis = 0; axis < dims.size(); ++axis) joinBlocksAlong(joined, axis);

  Encoding result{storage, joined.scales, joined.zeroPoints};
  if (result.scales.size() <= 1) return result;
  for (size_t axis = 0; axis < dims.size(); ++axis) {
    const int64_t extent = dims[axis];
    const int64_t length = joined.block[axis];
    if (extent == 1) continue;
    const bool bothWhole = !result.dims.empty() && result.block.back() == result.dims.back() && length == extent;
    const bool bothSingle = !result.dims.empty() && result.block.back() == 1 && length == 1;
    if (bothWhole || bothSingle) {
      result.dims.back() *= extent;
      result.block.back() *= length;
    } else {
      result.dims.push_back(extent);
      result.block.push_back(length);
    }
  }
  return result;
}

BlockCursor::BlockCursor(const Encoding& encoding) {
  const Dims strides = stridesOf(encoding.blockCounts());
  for (size_t axis = strides.size(); axis-- > 0;)
    axes_.push_back({encoding.dims[axis], encoding.block[axis], strides[axis]});
}

size_t BlockCursor::next() {
  const int64_t current = position_;
  for (Axis& axis : axes_) {
    if (++axis.index < axis.extent) {
      if (++axis.indexInBlock == axis.block) {
        axis.indexInBlock = 0;
        position_ += axis.stride;
      }
      break;
    }
    position_ -= (axis.extent - 1) / axis.block * axis.stride;
    axis.index = 0;
    axis.indexInBlock = 0;
  }
  return current;
}

Tensor decode(const Tensor& stored, const Encoding& encoding) {
  BlockCursor blocks(encoding);
  return withNativeType(stored.type(), [&]<class Native>(Native) {
    return generateTensor(ElementType::Float32, stored.dims(), [&](int64_t index) {
      const size_t block = blocks.next();
      const auto element = static_cast<double>(readNative<Native>(stored.bytes().data(), index));
      return Number{.real = (element - static_cast<double>(encoding.zeroPoints[block])) * encoding.scales[block]};
    });
  });
}

}  // namespace onnx2rv::ir
