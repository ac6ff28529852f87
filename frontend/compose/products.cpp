#include "frontend/compose/products.h"

#include <utility>

#include "frontend/compose/lengths.h"
#include "support/algorithms.h"

namespace onnx2rv::frontend {
namespace {

Value withLastAxesSwapped(Builder& builder, const Value& value) {
  const int64_t rank = value.rank();
  return transposed(builder, value, joined(axisRange(0, rank - 2), {rank - 1, rank - 2}));
}

void requireSameType(const Value& a, const Value& b) {
  require(a.type() == b.type(), "{} and {} values cannot be multiplied", nameOf(a.type()), nameOf(b.type()));
}

/// Two batch axes that broadcast, unless one has a run-time length: then the run must find them equally long.
void pairBatchAxes(Builder& builder, Value& left, Value& right) {
  for (int64_t axis = -3; - axis <= std::min(left.rank(), right.rank()); --axis) {
    const Shape both{left.extent(axis), right.extent(axis)};
    if (isFixed(both) || contains(both, Extent(1))) continue;
    Value& changed = both[1].isFixed() ? left : right;
    changed = withExtent(builder, changed, changed.rank() + axis, both[1].isFixed() ? both[1] : both[0]);
  }
}

/// How the axes before the terms become images and rows, when they all meet the same weights. A kernel is fastest on
/// many rows, and moving rows together costs a copy where a run-time length leaves gaps between them.
Shape imagesAndRows(Builder& builder, const Shape& leading) {
  constexpr int64_t kEnoughRows = 4;
  constexpr int64_t kLongSequence = 16;
  auto rows = leading.end();
  while (rows != leading.begin() && rows[-1].isFixed()) --rows;
  const int64_t fixedRows = elementCount(boundsOf(Shape(rows, leading.end())));
  if (rows != leading.begin() && fixedRows < kEnoughRows)
    rows = rows[-1].bound() >= kLongSequence ? rows - 1 : leading.begin();
  return {mergedExtent(builder, Shape(leading.begin(), rows)), mergedExtent(builder, Shape(rows, leading.end()))};
}

/// Both factors have at least two axes.
Value batchedProduct(Builder& builder, Value left, Value right, bool transposeRight) {
  // Only the right side is packed at compile time, so a constant belongs there: A B = (B' A')'.
  if (left.isConstant() && !right.isConstant()) {
    return withLastAxesSwapped(
        builder, batchedProduct(builder, transposeRight ? right : withLastAxesSwapped(builder, right), left, true));
  }
  const int64_t termAxis = right.rank() - (transposeRight ? 1 : 2);
  if (left.extent(-1).isFixed()) right = withExtent(builder, right, termAxis, left.extent(-1));
  left = withExtent(builder, left, left.rank() - 1, right.extent(termAxis));
  pairBatchAxes(builder, left, right);

  const auto batchOf = [](const Value& value) { return pick(value.shape(), axisRange(0, value.rank() - 2)); };
  const Shape batch = broadcastShape({batchOf(left), batchOf(right)});
  const Extent& rows = left.extent(-2);
  const Extent& columns = right.extent(transposeRight ? -2 : -1);
  const auto spread = [&](const Value& value) {
    return broadcastTo(builder, value, joined(batch, {value.extent(-2), value.extent(-1)}));
  };
  const bool shared = std::ranges::count(batchOf(right), Extent(1)) == right.rank() - 2;
  const Shape pixels =
      shared ? imagesAndRows(builder, joined(batch, {rows})) : Shape{mergedExtent(builder, batch), rows};
  const Contraction product{.input = reshapedTo(builder, spread(left), joined(pixels, {1, left.extent(-1)})),
                            .weights = reshapedTo(builder, shared ? right : spread(right),
                                                  {shared ? 1 : pixels[0], right.extent(-2), right.extent(-1)}),
                            .outputsLast = !transposeRight};
  return reshapedTo(builder, builder.contract(product, joined(pixels, {1, columns})), joined(batch, {rows, columns}));
}

/// The element at a position along one axis, or 0 outside it.
Expr paddedAlong(const Value& input, int64_t axis, const Expr& position,
                 const std::function<Expr(const Expr& nearest)>& element) {
  const Expr length = lengthOf(input.extent(axis));
  return select((position >= 0) & (position < length), element(clamp(position, 0, max(length - 1, 0))), 0);
}

Window withoutFirstAxis(const Window& window) {
  const Axes others = axisRange(1, std::ssize(window.axes));
  return {pick(window.axes, others), pick(window.trailingPadding, others), pick(window.outputs, others)};
}

/// Folds the first spatial axis away: its outputs join the batch, and its taps the channels.
Value convolveUnfolded(Builder& builder, const Value& input, const Value& weights, const Window& window,
                       int64_t groups) {
  const WindowAxis& axis = window.axes[0];
  const Shape images{input.extent(0), window.outputs[0]};
  const Axes rest = axisRange(3, input.rank());
  const Shape restShape = pick(input.shape(), rest);
  const Value unfolded =
      builder.map(joined(joined(images, {input.dim(1), axis.size}), restShape), [&](const Indices& at) {
        return paddedAlong(input, 2, at[1] * axis.stride + at[3] * axis.dilation - axis.padding,
                           [&](const Expr& depth) {
                             return input(joined({at[0], at[2], depth}, Indices(at.begin() + 4, at.end())));
                           });
      });
  const Window inner = withoutFirstAxis(window);
  const Value result = convolve(
      builder,
      reshapedTo(builder, unfolded, joined({mergedExtent(builder, images), input.dim(1) * axis.size}, restShape)),
      reshaped(weights, joined({weights.dim(0), weights.dim(1) * axis.size}, inner.sizes())), inner, groups);
  return transposed(builder, reshapedTo(builder, result, joined(joined(images, {weights.dim(0)}), inner.outputs)),
                    joined({0, 2, 1}, rest));
}

/// Kernels know the width of a row. So an image whose width only the run knows is cut into strips, which join the
/// batch.
Value convolveInStrips(Builder& builder, const Value& input, const Value& weights, Window window, int64_t groups) {
  constexpr int64_t kStripShift = 3;
  constexpr int64_t kStripWidth = 1 << kStripShift;
  const WindowAxis columns =
      std::exchange(window.axes[1], {window.axes[1].size, window.axes[1].stride, window.axes[1].dilation});
  const Extent width = std::exchange(window.outputs[1], kStripWidth);
  const Expr strips = (lengthOf(width) + (kStripWidth - 1)) >> kStripShift;
  const Shape shape{extentOf(builder, lengthOf(input.extent(0)) * strips), input.extent(1), input.extent(2),
                    (kStripWidth - 1) * columns.stride + columns.span()};
  const Value cut = builder.map(shape, [&](const Indices& at) {
    const Expr first = at[0] % max(strips, 1) * (kStripWidth * columns.stride) - columns.padding;
    return paddedAlong(input, 3, first + at[3], [&](const Expr& column) {
      return input({at[0] / max(strips, 1), at[1], at[2], column});
    });
  });
  const Value sums = convolve(builder, cut, weights, window, groups);
  return builder.map({input.extent(0), weights.dim(0), window.outputs[0], width}, [&](const Indices& at) {
    return sums({at[0] * strips + (at[3] >> kStripShift), at[1], at[2], at[3] & (kStripWidth - 1)});
  });
}

/// A 1x1 convolution is a matrix product, which takes rows of any length.
Value convolvePointwise(Builder& builder, const Value& input, const Value& weights) {
  const Value pixels = transposed(builder, input, {0, 2, 3, 1});
  const Value sums = batchedProduct(builder, pixels, reshaped(weights, {weights.dim(0), weights.dim(1)}), true);
  return transposed(builder, sums, {0, 3, 1, 2});
}

/// Writes out the zeros above and below `image`, which is channels-last, since kernels cannot know where it ends.
Value withPaddedRows(Builder& builder, const Value& image, WindowAxis& rows, const Extent& outputs) {
  const Extent needed = extentOf(builder, max(lengthOf(outputs) - 1, 0) * rows.stride + rows.span());
  const int64_t padding = std::exchange(rows.padding, 0);
  return builder.map(with(image.shape(), 1, needed), [&](const Indices& at) {
    return paddedAlong(image, 1, at[1] - padding, [&](const Expr& row) { return image(with(at, 1, row)); });
  });
}

}  // namespace

Value matrixProduct(Builder& builder, const Value& left, const Value& right, bool transposeRight) {
  requireSameType(left, right);
  const auto termsAgree = [&] {
    const Shape terms{left.extent(-1), right.extent(transposeRight || right.rank() == 1 ? -1 : -2)};
    return terms[0] == terms[1] || !isFixed(terms);
  };
  require(left.rank() > 0 && right.rank() > 0 && termsAgree(), "the shapes {} and {}{} cannot be multiplied",
          toString(left.bounds()), toString(right.bounds()), transposeRight ? " transposed" : "");
  // A vector is a matrix of one row, or of one column, whose axis is dropped again.
  Value product = batchedProduct(builder, left.rank() == 1 ? unsqueezed(left, 0) : left,
                                 right.rank() == 1 ? unsqueezed(right, 0) : right, transposeRight || right.rank() == 1);
  if (left.rank() == 1) product = squeezed(product, product.rank() - 2);
  return right.rank() == 1 ? squeezed(product, product.rank() - 1) : product;
}

Value convolve(Builder& builder, const Value& input, const Value& weights, const Window& window, int64_t groups) {
  requireSameType(input, weights);
  require(
      groups > 0 && groups <= kMostElements && input.dim(1) == weights.dim(1) * groups && weights.dim(0) % groups == 0,
      "weights of shape {} in {} groups do not suit an input of shape {}", toString(weights.dims()), groups,
      toString(input.bounds()));
  if (window.axes.size() > 2) return convolveUnfolded(builder, input, weights, window, groups);
  if (window.axes.size() == 2 && !input.extent(3).isFixed()) {
    const bool isPointwise = window.axes == std::vector<WindowAxis>(2) && window.trailingPadding == Dims(2);
    if (isPointwise && groups == 1) return convolvePointwise(builder, input, weights);
    return convolveInStrips(builder, input, weights, window, groups);
  }

  return convolveChannelsLast(builder, channelsLast(builder, input), weights, window, groups);
}

Value channelsLast(Builder& builder, const Value& value) {
  return transposed(builder, value, joined(joined({0}, axisRange(2, value.rank())), {1}));
}

Value convolveChannelsLast(Builder& builder, const Value& input, const Value& weights, const Window& window,
                           int64_t groups) {
  // A signal lies along one row, however the model has it, because kernels run along rows. But only the number of
  // rows may be left to the run.
  const bool isColumn = window.axes.size() == 2 && input.dim(2) == 1 && window.outputs[1] == Extent(1) &&
                        window.axes[1].size == 1 && window.axes[1].padding == 0;
  const bool isSignal = window.axes.size() == 1 || isColumn;
  const bool hasFixedRows = input.extent(1).isFixed();
  const auto asImage = [&]<class Item>(const std::vector<Item>& spatial, const std::type_identity_t<Item>& unit) {
    return !isSignal ? spatial : hasFixedRows ? std::vector{unit, spatial[0]} : std::vector{spatial[0], unit};
  };
  const auto imageShape = [&](const Shape& spatial, int64_t channels) {
    return joined(joined({input.extent(0)}, asImage(spatial, 1)), {channels});
  };
  const int64_t outputs = weights.dim(0);
  Contraction convolution{
      .input = input.reshaped(imageShape(pick(input.shape(), axisRange(1, input.rank() - 1)), input.dim(-1))),
      .weights = reshaped(channelsLast(builder, weights), {1, outputs, weights.dim(1) * elementCount(window.sizes())}),
      .rows = asImage(window.axes, {})[0],
      .columns = asImage(window.axes, {})[1],
      .groups = groups};
  if (!hasFixedRows && (window.axes[0].padding > 0 || window.trailingPadding[0] > 0))
    convolution.input = withPaddedRows(builder, convolution.input, convolution.rows, window.outputs[0]);
  const Value result = builder.contract(convolution, imageShape(window.outputs, outputs));
  return transposed(builder, result.reshaped(joined(joined({input.extent(0)}, window.outputs), {outputs})),
                    joined({0, input.rank() - 1}, axisRange(1, input.rank() - 1)));
}

Value withChannelBias(Builder& builder, const Value& value, const Value& bias) {
  if (!bias) return value;
  require(bias.count() == value.dim(1), "the bias has {} elements for {} channels", bias.count(), value.dim(1));
  return builder.map(value.shape(), [&](const Indices& at) { return value(at) + load(bias, at[1]); });
}

}  // namespace onnx2rv::frontend
