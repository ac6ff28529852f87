// The strips into which the depthwise generator cuts a row of outputs, and the work of each way to cut it.
#pragma once

#include <map>
#include <set>

#include "backend/kernels/layer.h"
#include "target/work.h"

namespace onnx2rv::backend {

/// The products of one window row for a strip: for each input column, the (output, tap) pairs that use it.
/// Both columns and outputs count from the strip's start.
using Products = std::map<int64_t, std::vector<std::pair<int64_t, int64_t>>>;

struct Strip {
  int64_t width;
  /// A wide window comes in several parts, each with few enough weights to hold.
  std::vector<Products> parts;
};

/// Neighbouring strips that are alike.
struct StripRun {
  Strip strip;
  int64_t count;
};

struct StripShape {
  /// There is more than one only in the lanes of a vector.
  int64_t channels;
  int64_t heldWeights;
  /// This counts pixels.
  int64_t width;
};

class DepthwiseStrips {
 public:
  explicit DepthwiseStrips(const Layer& layer);

  /// Returns the least number of a window's rows that lie inside the image, for any output row.
  int64_t fewestRowsInside() const { return fewestRowsInside_; }
  /// Unrolling the first window row saves setting each sum to its start, which a vector cannot be spared.
  bool peelsFirstRow() const { return (!layer_.goal.size && !layer_.usesVectors()) || rows_.size == 1; }

  /// Returns the shapes that the registers hold, and none if the borders would need too much code.
  std::vector<StripShape> shapes() const;
  /// Returns the strips of a row. Between two edges they are alike, so a long row costs no more to plan than a short
  /// one.
  std::vector<StripRun> runsOf(const StripShape& shape) const;
  Work workOf(const StripShape& shape) const;

 private:
  StripShape widestFor(int64_t channels) const;
  Strip stripAt(int64_t first, const StripShape& shape) const;
  Work workOfStrip(const Strip& strip, int64_t channels) const;

  const Layer& layer_;
  const Arithmetic::Traits& traits_;
  const ir::WindowAxis& rows_;
  const ir::WindowAxis& columns_;
  std::set<int64_t> tapEdges_;
  int64_t fewestRowsInside_;
};

}  // namespace onnx2rv::backend
