#include "frontend/compose/attention.h"

#include <algorithm>
#include <cmath>

#include "frontend/compose/formulas.h"
#include "frontend/compose/lengths.h"
#include "frontend/compose/products.h"

namespace onnx2rv::frontend {
namespace {

/// The heads of `left` that share one of `right` become more rows of one product, so `right` is never repeated.
Value groupedProduct(Builder& builder, const Value& left, const Value& right, bool transposeRight) {
  require(left.rank() == 4 && right.rank() == 4 && left.extent(0) == right.extent(0),
          "the shapes {} and {} must have four axes and the same batch size", toString(left.bounds()),
          toString(right.bounds()));
  const int64_t groups = right.dim(1);
  require(groups > 0 && left.dim(1) % groups == 0, "{} heads of queries cannot share {} of keys and values",
          left.dim(1), groups);
  const Extent rows = mergedExtent(builder, {left.dim(1) / groups, left.extent(2)});
  const Value product = matrixProduct(
      builder, reshapedTo(builder, left, {left.extent(0), groups, rows, left.extent(3)}), right, transposeRight);
  return reshapedTo(builder, product, with(left.shape(), 3, product.extent(3)));
}

}  // namespace

Value withHeadAxis(const Value& packed, int64_t heads) {
  require(packed.rank() == 3 && heads > 0 && packed.dim(2) % heads == 0,
          "the shape {} is not [batch, positions, heads * features] for {} heads", toString(packed.bounds()), heads);
  return packed.reshaped({packed.extent(0), packed.extent(1), heads, packed.dim(2) / heads});
}

Value splitHeads(Builder& builder, const Value& packed, int64_t heads) {
  return transposed(builder, withHeadAxis(packed, heads), {0, 2, 1, 3});
}

Value mergeHeads(Builder& builder, const Value& value) {
  return transposed(builder, value, {0, 2, 1, 3})
      .reshaped({value.extent(0), value.extent(2), value.dim(1) * value.dim(3)});
}

Value withPast(Builder& builder, const Value& past, const Value& current) {
  if (!past) return current;
  require(past.rank() == 4, "the past must have four axes, but its shape is {}", toString(past.bounds()));
  return concatenated(builder, {past, current}, 2);
}

Value scaledQueries(Builder& builder, const Value& queries, double scale) {
  if (scale == 0) scale = 1 / std::sqrt(std::max<int64_t>(queries.dim(-1), 1));
  return elementwise(builder, queries, [&](const Expr& x) { return x * scale; });
}

Value attentionScores(Builder& builder, const Value& queries, const Value& keys, double scale) {
  // There are fewer queries than scores to scale, and the product then stays in range for fixed point.
  return groupedProduct(builder, scaledQueries(builder, queries, scale), keys, true);
}

Value withKeysOf(Builder& builder, const Value& mask, const Value& scores) {
  const Shape keys{mask.extent(-1), scores.extent(3)};
  const bool needsNoCheck = isFixed(keys) || keys[0] == Extent(1) || keys[0].isAsLongAs(keys[1]);
  return needsNoCheck ? mask : withExtent(builder, mask, mask.rank() - 1, keys[1]);
}

Value attentionWeights(Builder& builder, const Shape& shape, const Formula& maskedScore) {
  return builder.map(shape, [&](const Indices& at) { return softmaxAlong(shape, {3}, at, maskedScore); });
}

Value weightedValues(Builder& builder, const Value& weights, const Value& values) {
  return groupedProduct(builder, weights, values, false);
}

Value rowsAt(Builder& builder, const Value& table, const Value& indices) {
  return builder.map(joined(indices.shape(), {table.dim(1)}), [&](const Indices& at) {
    return table({indices({at[0], at[1]}), at[2]});
  });
}

Value rotatedPairs(Builder& builder, const Value& x, const Value& cosines, const Value& sines, bool interleaved) {
  const int64_t pairs = cosines.dim(-1);
  require(2 * pairs <= x.dim(3), "{} features cannot be rotated in a head of {}", 2 * pairs, x.dim(3));
  const Shape shape = with(x.shape(), 3, pairs);
  requireBroadcastsTo(cosines, shape);
  requireBroadcastsTo(sines, shape);
  const auto member = [&](const Indices& at, int64_t which) {
    return x(with(at, 3, interleaved ? at[3] * 2 + which : at[3] + which * pairs));
  };
  const Value first = builder.map(shape, [&](const Indices& at) {
    return member(at, 0) * cosines.broadcast(at) - member(at, 1) * sines.broadcast(at);
  });
  const Value second = builder.map(shape, [&](const Indices& at) {
    return member(at, 0) * sines.broadcast(at) + member(at, 1) * cosines.broadcast(at);
  });
  const Shape side = interleaved ? joined(shape, {1}) : shape;
  const Value both = concatenated(builder, {first.reshaped(side), second.reshaped(side)}, std::ssize(side) - 1);
  Value turned = both.reshaped(with(shape, 3, 2 * pairs));
  if (2 * pairs == x.dim(3)) return turned;
  return concatenated(builder, {turned, sliced(builder, x, 3, 2 * pairs, x.dim(3) - 2 * pairs)}, 3);
}

}  // namespace onnx2rv::frontend
