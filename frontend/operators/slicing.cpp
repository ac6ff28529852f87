// Operators that cut, pad, join and repeat tensors.
#include "frontend/compose/lengths.h"
#include "frontend/operators/families.h"
#include "support/algorithms.h"
#include "support/rounding.h"

namespace onnx2rv::frontend {
namespace {

Results concat(Node& node) {
  const std::vector<Value> parts = node.inputs();
  const int64_t axis = node.opset() < 4 ? node.integer("axis", 1) : node.integer("axis");
  return concatenated(node.builder(), parts, normalizedAxis(axis, parts[0].rank()));
}

/// The positions that a Slice takes from one axis.
struct AxisCut {
  Expr first;
  int64_t step;
  Extent extent;
};

/// `start` and `end` are int64s that may count from the end, and lie outside the axis.
AxisCut cutBetween(Builder& builder, const Extent& extent, const Expr& start, const Expr& end, int64_t step) {
  const Expr length = cast(lengthOf(extent), ElementType::Int64);
  const auto placed = [&](const Expr& position, int64_t lowest) {
    const Expr near = clamp(position, -extent.bound() - 1, extent.bound());
    const Expr wrapped = select(near < 0, near + length, near);
    return cast(min(max(wrapped, lowest), step > 0 ? length : length - 1), ElementType::Int32);
  };
  const Expr first = placed(start, 0);
  const Expr distance = clamp(step > 0 ? placed(end, 0) - first : first - placed(end, -1), 0, extent.bound());
  const Expr count = (cast(distance, ElementType::Int64) + (std::abs(step) - 1)) / std::abs(step);
  return {first, step, extentOf(builder, count)};
}

std::vector<Expr> sliceLimits(Node& node, std::string_view name, size_t index) {
  if (node.opset() >= 10) return lengthsInput(node, index);
  require(node.has(name), "the attribute \"{}\" is missing", name);
  std::vector<Expr> limits;
  for (const int64_t limit : node.integers(name)) limits.push_back(literal(ElementType::Int64, limit));
  return limits;
}

/// Recognises a slice such as x[i : i + 4], whose place is a run-time value and whose size is not. It must lie in the
/// axis.
std::optional<AxisCut> movingCut(Node& node, size_t position, const Extent& extent, int64_t step) {
  if (node.opset() < 10 || node.input(1).isConstant() || step < 0) return std::nullopt;
  const Expr start = tracedElements(node.builder(), node.input(1))[position];
  const std::optional<int64_t> size = knownDistance(start, tracedElements(node.builder(), node.input(2))[position]);
  if (start.isLiteral() || !size || *size <= 0 || *size > extent.bound()) return std::nullopt;
  const Expr length = lengthOf(extent);
  const Expr first = select(start < -*size, start + cast(length, ElementType::Int64), start);
  return AxisCut{checkedIndex(first, max(length - (*size - 1), 0)), step, ceilDivide(*size, step)};
}

Results slice(Node& node) {
  const Value x = node.input(0);
  const auto lengthOfList = [&](std::string_view name, size_t index) {
    return node.opset() >= 10 ? elementCount(node.input(index).dims()) : std::ssize(node.integers(name));
  };
  const int64_t count = lengthOfList("starts", 1);
  require(count <= x.rank(), "there are {} starts for a tensor with {} axes", count, x.rank());
  const Axes axes = normalizedAxes(node.movedList("axes", 3, 10).value_or(axisRange(0, count)), x.rank());
  const Dims steps = node.hasInput(4) ? node.constant(4).integers() : Dims(count, 1);
  require(lengthOfList("ends", 2) == count && std::ssize(axes) == count && std::ssize(steps) == count,
          "starts, ends, axes and steps must be equally long");
  require(!contains(steps, 0), "a step must not be 0");

  std::vector<AxisCut> cuts;
  for (const Extent& extent : x.shape()) cuts.push_back({0, 1, extent});
  for (size_t position = 0; position < axes.size(); ++position) {
    const Extent& extent = x.shape()[axes[position]];
    const int64_t step = std::clamp(steps[position], -kMostElements, kMostElements);
    const std::optional<AxisCut> moving = movingCut(node, position, extent, step);
    const Expr start = moving ? Expr() : sliceLimits(node, "starts", 1)[position];
    cuts[axes[position]] =
        moving ? *moving : cutBetween(node.builder(), extent, start, sliceLimits(node, "ends", 2)[position], step);
  }
  Shape shape;
  for (const AxisCut& cut : cuts) shape.push_back(cut.extent);
  const Value result = node.builder().map(shape, [&](Indices at) {
    for (size_t axis = 0; axis < at.size(); ++axis) at[axis] = cuts[axis].first + at[axis] * cuts[axis].step;
    return x(at);
  });
  return constantIfKnown(node.builder(), result);
}

/// How many elements each axis gains at either end. A negative number removes some.
struct Margins {
  Dims before;
  Dims after;

  bool changes(int64_t axis) const { return before[axis] != 0 || after[axis] != 0; }
};

/// Applies the negative margins, and leaves the others.
Value cropped(Builder& builder, Value x, Margins& margins) {
  for (int64_t axis = 0; axis < x.rank(); ++axis) {
    const int64_t front = std::max<int64_t>(-margins.before[axis], 0);
    const int64_t back = std::max<int64_t>(-margins.after[axis], 0);
    if (front + back == 0) continue;
    const int64_t length = x.dim(axis) + margins.before[axis] + margins.after[axis];
    require(length >= 0, "the pads remove more than the {} elements of axis {}", x.dim(axis), axis);
    const int64_t kept = std::max<int64_t>(x.dim(axis) - front - back, 0);
    x = sliced(builder, x, axis, kept > 0 ? front : 0, kept);
    margins.before[axis] = std::clamp<int64_t>(margins.before[axis], 0, length);
    margins.after[axis] = length - kept - margins.before[axis];
  }
  return x;
}

Shape shapeWithMargins(const Value& x, const Margins& margins) {
  Shape shape = x.shape();
  for (int64_t axis = 0; axis < x.rank(); ++axis) {
    if (margins.changes(axis)) shape[axis] = margins.before[axis] + x.dim(axis) + margins.after[axis];
  }
  return shape;
}

/// A copy of the tensor, and two slabs for each axis. `margin` takes the indices of the result.
Value paddedBy(Builder& builder, const Value& x, const Margins& margins, const Formula& margin) {
  const Shape shape = shapeWithMargins(x, margins);
  if (shape == x.shape()) return x;
  std::vector<Piece> pieces{{margins.before, x.shape(), x}};
  const auto addSlab = [&](const Dims& corner, const Shape& size) {
    const Formula formula = [&margin, corner](Indices at) {
      for (size_t axis = 0; axis < at.size(); ++axis) at[axis] = at[axis] + corner[axis];
      return margin(at);
    };
    pieces.push_back({corner, size, formula});
  };
  // What the slabs of earlier axes have left uncovered.
  Dims start(x.rank(), 0);
  Shape rest = shape;
  for (int64_t axis = 0; axis < x.rank(); ++axis) {
    if (!margins.changes(axis)) continue;
    const int64_t end = margins.before[axis] + x.dim(axis);
    addSlab(start, with(rest, axis, margins.before[axis]));
    addSlab(with(start, axis, end), with(rest, axis, margins.after[axis]));
    start[axis] = margins.before[axis];
    rest[axis] = x.dim(axis);
  }
  return builder.assemble(shape, pieces);
}

Value paddedWith(Builder& builder, const Value& x, const Margins& margins, const Expr& fill) {
  return paddedBy(builder, x, margins, [&](const Indices&) { return fill; });
}

/// The position inside an axis that one outside it repeats.
Expr repeatedPosition(const std::string& mode, const Expr& position, int64_t length) {
  const int64_t last = length - 1;
  if (mode == "edge" || length == 1) return clamp(position, 0, last);
  if (mode == "wrap")
    return (position + roundUp(std::max<int64_t>(-static_cast<int64_t>(position.range().low), 0), length)) % length;
  const Expr distance = abs(position);
  return last - abs(last - (distance.range().high <= Wide{2} * last ? distance : distance % (2 * last)));
}

Value paddedFromItself(Builder& builder, const Value& x, const Margins& margins, const std::string& mode) {
  return paddedBy(builder, x, margins, [&](Indices at) {
    for (int64_t axis = 0; axis < x.rank(); ++axis) {
      if (!margins.changes(axis)) continue;
      require(x.dim(axis) > 0, "axis {} is empty, so the mode \"{}\" has nothing to repeat", axis, mode);
      at[axis] = repeatedPosition(mode, at[axis] - margins.before[axis], x.dim(axis));
    }
    return x(at);
  });
}

/// Applies the margins of the axes whose length only the run knows, and leaves the others.
Value paddedAtRunTime(Builder& builder, Value x, Margins& margins, const std::string& mode, const Expr& fill) {
  for (int64_t axis = 0; axis < x.rank(); ++axis) {
    if (x.extent(axis).isFixed() || !margins.changes(axis)) continue;
    const int64_t before = std::exchange(margins.before[axis], 0);
    const Expr length = lengthOf(x.extent(axis));
    const Shape shape =
        with(x.shape(), axis, extentOf(builder, length + before + std::exchange(margins.after[axis], 0)));
    if (mode == "constant") {
      x = builder.update(builder.map(shape, [&](const Indices&) { return fill; }), x.shape(),
                         [&](const Indices& at, const Value&) {
                           return Assignment{with(at, axis, at[axis] + before), x(at)};
                         });
      continue;
    }
    const Expr period = max(length, 1);
    const Expr last = period - 1;
    x = builder.map(shape, [&](const Indices& at) {
      const Expr position = at[axis] - before;
      const Expr source = mode == "edge"   ? clamp(position, 0, last)
                          : mode == "wrap" ? (position % period + period) % period
                                           : last - abs(last - abs(position) % max(last * 2, 1));
      return x(with(at, axis, indexProvided(length > 0, source, length)));
    });
  }
  return x;
}

Margins marginsOf(Node& node, int64_t rank) {
  const std::optional<Dims> pads = node.movedList(node.opset() < 2 ? "paddings" : "pads", 1, 11);
  require(pads.has_value(), "the pads are missing");
  const Axes axes = node.hasInput(3) ? normalizedAxes(node.constant(3).integers(), rank) : axisRange(0, rank);
  require(pads->size() == 2 * axes.size(), "{} axes need {} pads, not {}", axes.size(), 2 * axes.size(), pads->size());
  for (const int64_t pad : *pads)
    require(pad >= -kMostElements && pad <= kMostElements, "a pad of {} is too large", pad);
  Margins margins{Dims(rank, 0), Dims(rank, 0)};
  for (size_t position = 0; position < axes.size(); ++position) {
    margins.before[axes[position]] = (*pads)[position];
    margins.after[axes[position]] = (*pads)[position + axes.size()];
  }
  return margins;
}

Results padOperator(Node& node) {
  Margins margins = marginsOf(node, node.input(0).rank());
  Value x = cropped(node.builder(), node.input(0), margins);
  const std::string mode = node.choice("mode", {"constant", "reflect", "edge", "wrap"});
  Expr fill = literal(x.type(), node.opset() < 11 ? node.real("value", 0) : 0);
  if (mode == "constant" && node.hasInput(2) && node.input(2).count() > 0) fill = onlyElement(node.input(2));
  x = paddedAtRunTime(node.builder(), x, margins, mode, fill);
  return mode == "constant" ? paddedWith(node.builder(), x, margins, fill)
                            : paddedFromItself(node.builder(), x, margins, mode);
}

Results centerCropPad(Node& node) {
  const Value x = node.input(0);
  const Dims lengths = node.constant(1).integers();
  const Axes axes = normalizedAxes(node.integers("axes", axisRange(0, x.rank())), x.rank());
  require(lengths.size() == axes.size(), "the shape {} does not suit {} axes", toString(lengths), axes.size());
  elementCount(lengths);  // refuses negative and huge lengths
  Margins margins{Dims(x.rank(), 0), Dims(x.rank(), 0)};
  for (size_t position = 0; position < axes.size(); ++position) {
    const int64_t growth = lengths[position] - x.dim(axes[position]);
    margins.before[axes[position]] = growth / 2;
    margins.after[axes[position]] = growth - growth / 2;
  }
  const Value middle = cropped(node.builder(), x, margins);
  return paddedWith(node.builder(), middle, margins, literal(x.type(), 0));
}

Results tileOperator(Node& node) {
  Builder& builder = node.builder();
  const Value x = node.input(0);
  const Shape repeats = shapeInput(node, 1);
  require(std::ssize(repeats) == x.rank(), "{} repeats do not suit a tensor with {} axes", repeats.size(), x.rank());
  // A broadcast along a new axis in front of each old one, which needs no division.
  Shape spread;
  Shape copies;
  Shape shape;
  for (int64_t axis = 0; axis < x.rank(); ++axis) {
    const Extent& extent = x.shape()[axis];
    spread.insert(spread.end(), {1, extent});
    copies.insert(copies.end(), {repeats[axis], extent});
    shape.push_back(extentOf(builder, countOf({repeats[axis], extent})));
  }
  return reshapedTo(builder, broadcastTo(builder, x.reshaped(spread), copies), shape);
}

Results expandOperator(Node& node) {
  const Value x = node.input(0);
  const Shape shape = shapeInput(node, 1);
  if (isFixed(x.shape()) && isFixed(shape)) {
    return broadcastTo(node.builder(), x, broadcastShape({x.shape(), shape}));
  }
  // Run-time lengths are paired as those of two operands are.
  const Value partner = node.builder().map(shape, [](const Indices&) { return literal(ElementType::Bool, 0); });
  return elementwise(node.builder(), {x, partner}, [](const std::vector<Expr>& pair) { return pair[0]; });
}

Results trilu(Node& node) {
  const Value x = node.input(0);
  require(x.rank() >= 2, "it needs matrices, but the shape is {}", toString(x.bounds()));
  const bool upper = node.flag("upper", true);
  const Expr k = node.hasInput(1) ? cast(onlyElement(node.input(1)), ElementType::Int64) : Expr(0);
  const Expr diagonal = cast(clamp(k, -kMostElements, kMostElements), ElementType::Int32);
  return node.builder().map(x.shape(), [&](const Indices& at) {
    const Expr offset = at[x.rank() - 1] - at[x.rank() - 2];
    return select(upper ? offset >= diagonal : offset <= diagonal, x(at), 0);
  });
}

Results reverseSequence(Node& node) {
  const Value x = node.input(0);
  const Value lengths = node.input(1, 1);
  const int64_t batchAxis = node.integer("batch_axis", 1);
  const int64_t timeAxis = node.integer("time_axis", 0);
  require(x.rank() >= 2 && (batchAxis == 0 || batchAxis == 1) && timeAxis == 1 - batchAxis,
          "batch_axis and time_axis must be the first two axes of the input");
  require(lengths.shape()[0] == x.shape()[batchAxis], "there are {} lengths for {} sequences", lengths.count(),
          x.bounds()[batchAxis]);
  return node.builder().map(x.shape(), [&](const Indices& at) {
    const Expr length = checkedIndex(lengths({at[batchAxis]}), lengthOf(x.shape()[timeAxis]) + 1);
    const Expr& time = at[timeAxis];
    return x(with(at, timeAxis, select(time < length, max(length - 1 - time, 0), time)));
  });
}

}  // namespace

Operators slicingOperators() {
  return {
      {"CenterCropPad", centerCropPad},     {"Concat", concat}, {"Expand", expandOperator}, {"Pad", padOperator},
      {"ReverseSequence", reverseSequence}, {"Slice", slice},   {"Tile", tileOperator, 6},  {"Trilu", trilu},
  };
}

}  // namespace onnx2rv::frontend
