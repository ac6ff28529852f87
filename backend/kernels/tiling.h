// The cost model that picks a contraction's tile, from the layer's shape and the target's registers.
#pragma once

#include "backend/kernels/layer.h"

namespace onnx2rv::backend {

struct Tiling {
  /// A tile holds the sums of this many pixels by this many output channels.
  int64_t rows;
  int64_t columns;
  /// Terms in one turn of its loop; even, so that odd terms stay odd.
  int64_t unroll;
  /// Whether the inputs of a tile's pixels are first gathered into a panel, or are read where they lie.
  bool staged;
  /// The channels whose weights are packed side by side: a tile's, or more if other tiles must read them too.
  int64_t slab = columns;

  /// The turns of the loop. The terms before it, at least one, are written out: the first starts the sums.
  int64_t turns(int64_t terms) const { return (terms - 1) / unroll; }
};

/// How many of a tile's pixels, `across` bytes apart, are read through one pointer. Where the sums leave the integer
/// registers free, there are as many pointers as an offset's reach demands.
int64_t rowsPerPointer(const Layer& layer, int64_t across);

Tiling chooseTiling(const Layer& layer, const Isa& isa);

}  // namespace onnx2rv::backend
