// The register tiles that a contraction can have on its target, and the work of each.
#pragma once

#include "backend/kernels/im2col.h"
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
  /// Whether a tile, which then has one pixel, tests each input and leaves out the products of a zero.
  bool skipsZeros = false;
  /// Pixels whose inputs have at most this many that are not zero go one by one through tiles that skip.
  std::optional<int64_t> mostNonzeros{};

  PixelSource source() const { return {rows, usesIm2col}; }
  /// Returns the tiles that skip zeros and read the same inputs and weights as these.
  Tiling skipping() const { return {rows, slab, 2, usesIm2col, slab, true}; }
  int64_t tripCount(int64_t reductionSize) const { return tripsOverTerms(reductionSize, unroll); }
};

/// How many of a tile's pixels, `across` bytes apart, are read through one pointer. Where the sums leave the integer
/// registers free, there are as many pointers as an offset's reach demands.
int64_t rowsPerPointer(const Layer& layer, int64_t across);

/// Returns those that the registers hold. The smallest is always among them, if need be with spills.
std::vector<Tiling> tilingsFor(const Layer& layer);

Work workOf(const Layer& layer, const Tiling& tiling);
/// Counts the tiles of all of a group's channels for this many pixels.
Work workOfChannels(const Layer& layer, const Tiling& tiling, int64_t rows);

}  // namespace onnx2rv::backend
