#include "ir/value.h"

#include <algorithm>
#include <cstring>

#include "ir/expr.h"
#include "support/error.h"

namespace onnx2rv::ir {
namespace {

/// Returns the range of the first `count` elements.
Interval rangeOf(const Tensor& tensor, int64_t count) {
  if (isFloat(tensor.type()) || count == 0) return {};
  return withNativeType(tensor.type(), [&, elements = tensor.bytes().data()]<class Native>(Native) {
    auto low = readNative<Native>(elements, 0);
    auto high = low;
    for (int64_t index = 1; index < count; ++index) {
      const auto element = readNative<Native>(elements, index);
      low = std::min(low, element);
      high = std::max(high, element);
    }
    return Interval{static_cast<Wide>(low), static_cast<Wide>(high)};
  });
}

std::optional<Number> uniformValueOf(const Tensor& tensor) {
  if (tensor.count() == 0) return std::nullopt;
  const auto bytes = tensor.bytes();
  const size_t width = bytesOf(tensor.type());
  // Equal to itself shifted by one element.
  if (std::memcmp(bytes.data(), bytes.data() + width, bytes.size() - width) != 0) return std::nullopt;
  return tensor.at(0);
}

}  // namespace

Extent::Extent(int64_t bound, const Value& length) : bound_(bound) {
  ensure(length.type() == ElementType::Int32 && length.count() == 1, "a length is an int32 scalar");
  length_ = std::make_shared<const Value>(length.reshaped({}));
}

Extent Extent::upTo(int64_t bound, const Value& length) { return length ? Extent(bound, length) : Extent(bound); }

int64_t Extent::fixed() const {
  if (!isFixed()) fail("an axis whose length is known only at run time is not supported here");
  return bound_;
}

bool Extent::operator==(const Extent& other) const { return bound_ == other.bound_ && isAsLongAs(other); }

bool Extent::isAsLongAs(const Extent& other) const {
  return isFixed() == other.isFixed() && (isFixed() ? bound_ == other.bound_ : length() == other.length());
}

bool isFixed(const Shape& shape) { return std::ranges::all_of(shape, &Extent::isFixed); }

Dims boundsOf(const Shape& shape) {
  Dims bounds;
  for (const Extent& extent : shape) bounds.push_back(extent.bound());
  return bounds;
}

Value::Value(ElementType type, Shape shape) : Value(type, std::move(shape), Encoding::plain(type)) {}

Value::Value(ElementType type, Shape shape, Encoding encoding)
    : definition_(std::make_shared<const Definition>(Definition{
          type, elementCount(boundsOf(shape)), isFloat(type) ? Interval{} : Interval::of(type), std::move(encoding)})),
      shape_(std::move(shape)) {}

Value::Value(const Tensor& constant) : Value(constant, Encoding::plain(constant.type())) {}

Value::Value(Tensor stored, Encoding encoding) : shape_(shapeOf(stored.dims())) {
  ensure(stored.type() == encoding.heldType(), "a constant's elements are not of its storage type");
  Definition definition{stored.type(), stored.count(), {}, std::move(encoding)};
  definition.uniformValue = uniformValueOf(stored);
  if (definition.encoding.isScaled()) {
    definition.type = ElementType::Float32;
    if (definition.uniformValue) definition.uniformValue = uniformValueOf(decode(stored, definition.encoding));
  } else {
    definition.range = rangeOf(stored, definition.uniformValue ? 1 : stored.count());
  }
  definition.stored = std::move(stored);
  definition_ = std::make_shared<const Definition>(std::move(definition));
}

Value Value::lengthWithin(const Interval& range) {
  constexpr ElementType kType = ElementType::Int32;
  Value length;
  length.definition_ = std::make_shared<const Definition>(Definition{kType, 1, range, Encoding::plain(kType)});
  return length;
}

Dims Value::dims() const {
  Dims dims;
  for (const Extent& extent : shape_) dims.push_back(extent.fixed());
  return dims;
}

Tensor Value::constant() const {
  if (!encoding().isScaled()) return stored();
  if (!definition_->decoded) definition_->decoded = decode(stored(), encoding());
  return definition_->decoded->reshaped(bounds());
}

Tensor Value::stored() const {
  ensure(isConstant(), "the value is not a constant");
  return definition_->stored->reshaped(bounds());
}

Value Value::like(Shape shape) const {
  return {type(), std::move(shape), isConstant() ? Encoding::plain(type()) : encoding()};
}

Value Value::reshaped(Shape shape) const {
  ensure(elementCount(boundsOf(shape)) == count(), "a reshape changes the number of elements");
  Value view = *this;
  view.shape_ = std::move(shape);
  return view;
}

Expr Value::operator()(const std::vector<Expr>& indices) const {
  ensure(indices.size() == shape_.size(), "the number of indices differs from the rank");
  const Dims strides = stridesOf(bounds());
  Expr address = 0;
  for (size_t axis = 0; axis < indices.size(); ++axis) {
    address = address + checkedIndex(indices[axis], shape_[axis].bound()) * strides[axis];
  }
  return load(*this, address);
}

Expr Value::broadcast(const std::vector<Expr>& indices) const {
  ensure(indices.size() >= shape_.size(), "broadcasting cannot lower the rank");
  std::vector<Expr> own(indices.end() - rank(), indices.end());
  for (size_t axis = 0; axis < own.size(); ++axis) {
    if (shape_[axis] == Extent(1)) own[axis] = 0;
  }
  return (*this)(own);
}

}  // namespace onnx2rv::ir
