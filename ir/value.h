// An SSA value: a tensor that is a constant, a block's parameter or an instruction's result.
#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <vector>

#include "ir/encoding.h"
#include "ir/tensor.h"

namespace onnx2rv::ir {

class Expr;
class Value;

/// The length of an axis: a constant, or a run-time value with a static bound.
/// Strides and memory use the bound; loops use the value.
class Extent {
 public:
  Extent(int64_t length) : bound_(length) {}  // NOLINT(google-explicit-constructor): a constant is an extent
  /// `length` is an int32 scalar.
  Extent(int64_t bound, const Value& length);
  /// Returns such an extent, or a constant if there is no `length`.
  static Extent upTo(int64_t bound, const Value& length);

  int64_t bound() const { return bound_; }
  bool isFixed() const { return !length_; }
  /// Fails where the extent is known only at run time, so that code which cannot cope refuses the model.
  int64_t fixed() const;
  const Value& length() const { return *length_; }

  bool operator==(const Extent& other) const;
  /// Whether the two are equally long in every run, whatever their bounds.
  bool isAsLongAs(const Extent& other) const;

 private:
  int64_t bound_;
  std::shared_ptr<const Value> length_;
};

using Shape = std::vector<Extent>;

inline Shape shapeOf(const Dims& dims) { return {dims.begin(), dims.end()}; }
Dims boundsOf(const Shape& shape);
bool isFixed(const Shape& shape);

/// A handle on a flat, row-major array of elements, seen in some shape. A reshape is another handle on the same
/// elements and costs no instruction. Handles compare equal when they share their elements.
class Value {
 public:
  Value() = default;
  /// A new value, for an instruction or a block to define.
  Value(ElementType type, Shape shape);
  Value(ElementType type, Shape shape, Encoding encoding);
  explicit Value(const Tensor& constant);
  /// A constant as a file stores it. With scales its type is float32, and otherwise it is that of `stored`.
  Value(Tensor stored, Encoding encoding);
  /// A new int32 scalar whose definition keeps it in this range.
  static Value lengthWithin(const Interval& range);

  explicit operator bool() const { return definition_ != nullptr; }
  bool operator==(const Value& other) const { return definition_ == other.definition_; }
  size_t hash() const { return std::hash<const void*>()(definition_.get()); }

  ElementType type() const { return definition_->type; }
  const Shape& shape() const { return shape_; }
  int64_t rank() const { return std::ssize(shape_); }
  /// These two fail on a run-time extent. A negative axis counts from the end.
  Dims dims() const;
  int64_t dim(int64_t axis) const { return extent(axis).fixed(); }
  Dims bounds() const { return boundsOf(shape_); }
  const Extent& extent(int64_t axis) const { return shape_.at(axis < 0 ? axis + rank() : axis); }
  /// The number of elements that there is room for.
  int64_t count() const { return definition_->count; }

  const Encoding& encoding() const { return definition_->encoding; }
  /// Whether memory holds exactly the elements of its type.
  bool isPlain() const { return encoding() == Encoding::plain(type()); }
  /// These two give the bytes that the arena needs for one element, and for all of them.
  int64_t elementBytes() const { return bytesOf(encoding().heldType()); }
  int64_t bytes() const { return count() * elementBytes(); }

  bool isConstant() const { return definition_->stored.has_value(); }
  /// Returns a constant's numbers, and its elements as the encoding stores them.
  Tensor constant() const;
  Tensor stored() const;
  /// The one value that every element of a constant has, if there is one.
  const std::optional<Number>& uniformValue() const { return definition_->uniformValue; }
  /// What an integer element may hold.
  const Interval& range() const { return definition_->range; }

  Value reshaped(Shape shape) const;
  /// Returns a new value of the same type, which the arena holds in the same way, for some or all of these elements.
  Value like(Shape shape) const;

  /// The element at these indices. An index that cannot be proven in range is checked at run time.
  Expr operator()(const std::vector<Expr>& indices) const;
  /// The element that NumPy's broadcasting pairs with these indices of a larger tensor.
  Expr broadcast(const std::vector<Expr>& indices) const;

 private:
  struct Definition {
    ElementType type;
    int64_t count;
    Interval range;
    Encoding encoding;
    std::optional<Tensor> stored{};
    std::optional<Number> uniformValue{};
    /// Scaled weights are decoded only if something asks for their numbers, which integer kernels never do.
    mutable std::optional<Tensor> decoded{};
  };

  std::shared_ptr<const Definition> definition_;
  Shape shape_;
};

}  // namespace onnx2rv::ir

template <>
struct std::hash<onnx2rv::ir::Value> {
  size_t operator()(const onnx2rv::ir::Value& value) const { return value.hash(); }
};
