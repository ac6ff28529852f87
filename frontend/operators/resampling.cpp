// Operators that read an image at other positions than its own: along a grid, or inside regions of interest.
#include <array>

#include "frontend/compose/interpolation.h"
#include "frontend/compose/tables.h"
#include "frontend/operators/families.h"
#include "frontend/operators/resize.h"
#include "support/algorithms.h"

namespace onnx2rv::frontend {
namespace {

/// Mirrors at the centres of the outermost elements with `alignCorners`, and otherwise at their outer edges.
Neighbours paddedWithReflection(Neighbours neighbours, int64_t length, bool alignCorners) {
  const int64_t repeated = alignCorners ? 0 : 1;
  const int64_t period = std::max<int64_t>(2 * (length - 1 + repeated), 1);
  for (Neighbour& neighbour : neighbours) {
    const Expr phase = max(neighbour.index, -repeated - neighbour.index) % period;
    neighbour.index = min(phase, period - repeated - phase);
  }
  return paddedWithEdge(std::move(neighbours), length);
}

void requireElementsToSample(const Value& images) {
  require(!contains(pick(images.bounds(), axisRange(2, images.rank())), 0), "images of shape {} have nothing to sample",
          toString(images.bounds()));
}

struct GridSampler {
  std::string mode;
  std::string padding;
  bool alignCorners;

  /// The coordinate runs from -1 to 1 along an axis of this length.
  Neighbours around(const Expr& coordinate, int64_t length) const {
    const Expr position = alignCorners ? (coordinate + 1) * 0.5 * (length - 1) : ((coordinate + 1) * length - 1) * 0.5;
    const Neighbours neighbours = mode == "nearest"          ? Neighbours{{wholeIndex(roundEven(position)), 1}}
                                  : mode.ends_with("linear") ? linearNeighbours(position)
                                                             : cubicNeighbours(position, -0.75);
    if (padding == "reflection") return paddedWithReflection(neighbours, length, alignCorners);
    return (padding == "zeros" ? paddedWithZeros : paddedWithEdge)(neighbours, length);
  }
};

Results gridSample(Node& node) {
  const Value x = node.input(0);
  const Value grid = node.input(1, x.rank());
  const int64_t count = x.rank() - 2;
  require(count > 0 && grid.dim(-1) == count && grid.shape()[0] == x.shape()[0],
          "a grid of shape {} does not suit an input of shape {}", toString(grid.bounds()), toString(x.bounds()));
  requireElementsToSample(x);
  const GridSampler sampler{node.choice("mode", {"linear", "nearest", "cubic", "bilinear", "bicubic"}),
                            node.choice("padding_mode", {"zeros", "border", "reflection"}), node.flag("align_corners")};
  const ElementType type = isFloat(x.type()) || sampler.mode == "nearest" ? x.type() : grid.type();
  const Shape shape = joined({x.shape()[0], x.shape()[1]}, pick(grid.shape(), axisRange(1, count + 1)));
  return node.builder().map(shape, [&](const Indices& at) {
    const Indices point = joined({at[0]}, pick(at, axisRange(2, x.rank())));
    std::vector<Neighbours> neighbours;
    // The grid lists a point's coordinates from the last axis to the first.
    for (int64_t index = 0; index < count; ++index)
      neighbours.push_back(sampler.around(grid(joined(point, {count - 1 - index})), x.dim(index + 2)));
    const auto element = [&](const Indices& each) { return cast(x(each), type); };
    return cast(interpolate(element, {at[0], at[1]}, neighbours), x.type());
  });
}

/// The coordinate of each element of an axis that runs from -1 to 1.
Value gridCoordinates(ElementType type, int64_t length, bool alignCorners) {
  return Value(generateTensor(type, {length}, [&](int64_t index) {
    const int64_t steps = std::max<int64_t>(alignCorners ? length - 1 : length, 1);
    return roundedTo(type, static_cast<double>(2 * index - (length - 1)) / static_cast<double>(steps));
  }));
}

Results affineGrid(Node& node) {
  const Value theta = node.input(0, 3);
  const Dims size = node.constant(1).integers();
  const int64_t count = std::ssize(size) - 2;
  require(count > 0 && isFloat(theta.type()) && theta.dims() == Dims{size[0], count, count + 1},
          "theta of shape {} does not suit images of shape {}", toString(theta.dims()), toString(size));
  const bool alignCorners = node.flag("align_corners");
  const Dims dims = joined(joined({size[0]}, pick(size, axisRange(2, count + 2))), {count});
  return node.builder().map(shapeOf(dims), [&](const Indices& at) {
    Expr sum = theta({at[0], at.back(), count});
    for (int64_t axis = 1; axis <= count; ++axis) {
      reserveTable(node.builder(), dims[axis]);
      const Value coordinates = gridCoordinates(theta.type(), dims[axis], alignCorners);
      sum = sum + theta({at[0], at.back(), count - axis}) * coordinates({at[axis]});
    }
    return sum;
  });
}

/// RoiAlign's samples along one axis of one bin.
struct BinSamples {
  /// The loop over them.
  Expr iteration;
  /// The count is at least 1, because an empty bin has a single sample of weight zero.
  Expr count;
  /// The neighbours of this iteration's sample.
  Neighbours neighbours;
};

struct RoiAligner {
  static constexpr int64_t kMostSamples = 4096;

  double scale;
  bool halfPixel;
  /// A ratio of zero asks for about one sample to each element.
  int64_t samplingRatio;

  /// The region from `low` to `high` is cut into `bins`, along an axis of this length. A fixed ratio needs an index of
  /// the sample, and any other makes its own.
  BinSamples samples(const Expr& low, const Expr& high, const Expr& bin, int64_t bins, int64_t length,
                     const Expr& sample = {}) const {
    const double shift = halfPixel ? 0.5 : 0;
    const Expr start = low * scale - shift;
    const Expr extent = high * scale - shift - start;
    const Expr width = (halfPixel ? extent : max(extent, 1)) / bins;
    const Expr wanted = samplingRatio > 0 ? literal(ElementType::Int32, samplingRatio) : wholeIndex(ceil(width));
    const Expr tripCount = checkedIndex(max(wanted, 1) - 1, kMostSamples) + 1;
    const Expr iteration = sample ? sample : variable(kMostSamples, tripCount);
    const Expr count = cast(tripCount, low.type());
    const Expr position = start + cast(bin, low.type()) * width + (cast(iteration, low.type()) + 0.5) * (width / count);
    Neighbours neighbours = paddedWithEdge(linearNeighbours(clamp(position, 0, length - 1)), length);
    const Expr counts = (wanted > 0) & (position >= -1) & (position <= length);
    for (Neighbour& neighbour : neighbours) neighbour.weight = select(counts, neighbour.weight, 0);
    return {iteration, count, neighbours};
  }

  /// Returns the samples of a region's bin along the axis whose lower edges are this column of `regions`. All the
  /// channels and all the bins across share them, so they come from tables if their number is known.
  std::function<BinSamples(const Expr&, const Expr&)> along(Builder& builder, const Value& regions, int64_t column,
                                                            int64_t bins, int64_t length) const {
    const auto computed = [=, *this](const Expr& region, const Expr& bin, const Expr& sample = {}) {
      return samples(regions({region, column}), regions({region, column + 2}), bin, bins, length, sample);
    };
    if (samplingRatio == 0) return computed;
    const auto tableOf = [&](size_t side, Expr Neighbour::*field) {
      return builder.map({regions.shape()[0], bins, samplingRatio},
                         [&](const Indices& at) { return computed(at[0], at[1], at[2]).neighbours[side].*field; });
    };
    const std::array indices{tableOf(0, &Neighbour::index), tableOf(1, &Neighbour::index)};
    const std::array weights{tableOf(0, &Neighbour::weight), tableOf(1, &Neighbour::weight)};
    return [=, ratio = samplingRatio](const Expr& region, const Expr& bin) {
      const Indices at{region, bin, variable(ratio)};
      return BinSamples{
          at[2], literal(regions.type(), ratio), {{indices[0](at), weights[0](at)}, {indices[1](at), weights[1](at)}}};
    };
  }
};

/// RoiAlign's "max" does not add up a sample's four weighted neighbours, but takes the largest.
Expr largestShare(const Value& x, const Indices& plane, const Neighbours& rows, const Neighbours& columns) {
  Expr largest;
  for (const Neighbour& row : rows) {
    for (const Neighbour& column : columns) {
      const Expr share = row.weight * column.weight * x(joined(plane, {row.index, column.index}));
      largest = largest ? max(largest, share) : share;
    }
  }
  return largest;
}

Results roiAlign(Node& node) {
  const Value x = node.input(0, 4);
  const Value regions = node.input(1, 2);
  const Value images = node.input(2, 1);
  require(regions.dim(1) == 4 && regions.bounds()[0] == images.count(),
          "rois must have the shape [{}, 4], one for each batch index, not {}", images.count(),
          toString(regions.bounds()));
  requireElementsToSample(x);
  const bool averages = node.choice("mode", {"avg", "max"}) == "avg";
  const bool halfPixel = node.opset() >= 16 && node.choice("coordinate_transformation_mode",
                                                           {"half_pixel", "output_half_pixel"}) == "half_pixel";
  const RoiAligner aligner{node.real("spatial_scale", 1), halfPixel, node.integer("sampling_ratio", 0)};
  require(aligner.samplingRatio >= 0 && aligner.samplingRatio <= RoiAligner::kMostSamples,
          "sampling_ratio must be from 0 to {}, not {}", RoiAligner::kMostSamples, aligner.samplingRatio);
  const Dims bins{node.integer("output_height", 1), node.integer("output_width", 1)};
  require(elementCount(bins) > 0, "output_height and output_width must be positive");
  const auto rowsOf = aligner.along(node.builder(), regions, 1, bins[0], x.dim(2));
  const auto columnsOf = aligner.along(node.builder(), regions, 0, bins[1], x.dim(3));
  return node.builder().map({regions.shape()[0], x.shape()[1], bins[0], bins[1]}, [&](const Indices& at) {
    const BinSamples rows = rowsOf(at[0], at[2]);
    const BinSamples columns = columnsOf(at[0], at[3]);
    const Indices plane{images({at[0]}), at[1]};
    const auto overBin = [&](Op reduction, const Expr& sample) {
      return apply(reduction, {apply(reduction, {sample, columns.iteration}), rows.iteration});
    };
    if (averages) {
      return overBin(Op::Sum, interpolate(x, plane, std::array{rows.neighbours, columns.neighbours})) /
             (rows.count * columns.count);
    }
    return overBin(Op::Maximum, largestShare(x, plane, rows.neighbours, columns.neighbours));
  });
}

/// The elements along one axis of one of MaxRoiPool's bins.
struct BinElements {
  /// The loop over them.
  Expr iteration;
  Expr index;
  Expr isEmpty;
};

BinElements binElements(const Expr& low, const Expr& high, const Expr& bin, int64_t bins, int64_t length) {
  const auto rounded = [](const Expr& x) { return select(x < 0, ceil(x - 0.5), floor(x + 0.5)); };
  const Expr start = rounded(low);
  const Expr width = max(rounded(high) - start + 1, 1) / bins;
  const Expr first = clamp(wholeIndex(start + floor(cast(bin, low.type()) * width)), 0, length);
  const Expr end = clamp(wholeIndex(start + ceil(cast(bin + 1, low.type()) * width)), 0, length);
  const Expr iteration = variable(length, max(end - first, 1));
  return {iteration, min(first + iteration, length - 1), end <= first};
}

Results maxRoiPool(Node& node) {
  const Value x = node.input(0, 4);
  const Value regions = node.input(1, 2);
  const Dims bins = node.integers("pooled_shape");
  const double scale = node.real("spatial_scale", 1);
  require(regions.dim(1) == 5, "rois must have 5 columns, but its shape is {}", toString(regions.bounds()));
  require(bins.size() == 2 && elementCount(bins) > 0, "pooled_shape must be 2 positive numbers, not {}",
          toString(bins));
  requireElementsToSample(x);
  return node.builder().map({regions.shape()[0], x.shape()[1], bins[0], bins[1]}, [&](const Indices& at) {
    const auto edge = [&](int64_t column) { return regions({at[0], column}) * scale; };
    const BinElements rows = binElements(edge(2), edge(4), at[2], bins[0], x.dim(2));
    const BinElements columns = binElements(edge(1), edge(3), at[3], bins[1], x.dim(3));
    const Expr element = x({wholeIndex(regions({at[0], 0})), at[1], rows.index, columns.index});
    const Expr peak = apply(Op::Maximum, {apply(Op::Maximum, {element, columns.iteration}), rows.iteration});
    return select(rows.isEmpty | columns.isEmpty, 0, peak);
  });
}

}  // namespace

Operators resamplingOperators() {
  return {
      {"AffineGrid", affineGrid}, {"GridSample", gridSample}, {"MaxRoiPool", maxRoiPool},
      {"Resize", resize},         {"RoiAlign", roiAlign},     {"Upsample", upsample},
  };
}

}  // namespace onnx2rv::frontend
