// The vocabulary that operators are written in: axes, broadcasting and views.
#pragma once

#include <functional>
#include <vector>

#include "frontend/compose/node.h"

namespace onnx2rv::frontend {

// Operators are written almost wholly in the IR's words.
using namespace ir;  // NOLINT(google-build-using-namespace)

using Axes = std::vector<int64_t>;

/// A negative axis counts from the end. Both fail on one that is out of range, the second also on one that repeats.
int64_t normalizedAxis(int64_t axis, int64_t rank);
Axes normalizedAxes(Axes axes, int64_t rank);
/// first, first + 1, ..., end - 1
Axes axisRange(int64_t first, int64_t end);

/// The items at these positions.
template <class Item>
std::vector<Item> pick(const std::vector<Item>& items, const Axes& axes) {
  std::vector<Item> picked;
  picked.reserve(axes.size());
  for (const int64_t axis : axes) picked.push_back(items.at(axis));
  return picked;
}

template <class Item>
std::vector<Item> joined(std::vector<Item> first, const std::vector<Item>& second) {
  first.insert(first.end(), second.begin(), second.end());
  return first;
}

/// A copy with one item, or several, replaced.
template <class Item>
std::vector<Item> with(std::vector<Item> items, int64_t axis, const std::type_identity_t<Item>& item) {
  items.at(axis) = item;
  return items;
}
Indices withEach(Indices indices, const Axes& axes, const Indices& replacements);

bool areAsLong(const Shape& first, const Shape& second);
/// Broadcasts by NumPy's rule.
Shape broadcastShape(const std::vector<Shape>& shapes);
/// Fails unless `value` broadcasts to `shape` without enlarging it.
void requireBroadcastsTo(const Value& value, const Shape& shape);
Value broadcastTo(Builder& builder, const Value& value, const Shape& shape);

/// Applies `formula` to the elements that broadcasting pairs.
Value elementwise(Builder& builder, const std::vector<Value>& operands,
                  const std::function<Expr(const std::vector<Expr>&)>& formula);
Value elementwise(Builder& builder, const Value& operand, const std::function<Expr(const Expr&)>& formula);
Value converted(Builder& builder, const Value& value, ElementType type);

/// Axis k of the result is axis `order[k]` of the value.
Value transposed(Builder& builder, const Value& value, const Axes& order);
Value sliced(Builder& builder, const Value& value, int64_t axis, int64_t start, int64_t length);
Value concatenated(Builder& builder, const std::vector<Value>& parts, int64_t axis);
inline Value reshaped(const Value& value, const Dims& dims) {
  require(elementCount(dims) == elementCount(value.dims()), "a tensor of shape {} cannot be given the shape {}",
          toString(value.dims()), toString(dims));
  return value.reshaped(shapeOf(dims));
}
/// These add an axis of length 1, or take one away.
Value unsqueezed(const Value& value, int64_t axis);
Value squeezed(const Value& value, int64_t axis);
/// The one element of a scalar, or of any tensor that has just one.
Expr onlyElement(const Value& value);

/// Combines `element` over `axes` of a tensor of this shape, holding the other axes at `indices`.
Expr reduceAlong(Op reduction, const Shape& shape, const Axes& axes, const Indices& indices, const Formula& element);
Expr meanAlong(const Shape& shape, const Axes& axes, const Indices& indices, const Formula& element);

}  // namespace onnx2rv::frontend
