// The register tiles that a contraction can have on its target, and the work of each.
#pragma once

#include "backend/kernels/layer.h"
#include "backend/kernels/tile_work.h"

namespace onnx2rv::backend {

struct Tiling {
  /// A tile holds the sums of this many pixels by this many output channels.
  int64_t rows;
  int64_t columns;
  /// Terms in one iteration of its loop; even, so that odd terms stay odd.
  int64_t unroll;
  /// Whether the inputs of a tile's pixels are first gathered into a panel, or are read where they lie.
  bool usesIm2col;
  /// The channels whose weights are packed side by side: a tile's, or more if other tiles must read them too.
  int64_t slab = columns;

  int64_t tripCount(int64_t reductionSize) const { return tripsOverTerms(reductionSize, unroll); }
};

/// How many of a tile's pixels, `across` bytes apart, are read through one pointer. Where the sums leave the integer
/// registers free, there are as many pointers as an offset's reach demands.
int64_t rowsPerPointer(const Layer& layer, int64_t across);

/// Returns those that the registers hold. The smallest is always among them, if need be with spills.
std::vector<Tiling> tilingsFor(const Layer& layer);

Work workOf(const Layer& layer, const Tiling& tiling);

}  // namespace onnx2rv::backend
