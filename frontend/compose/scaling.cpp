#include "frontend/compose/scaling.h"

#include <cmath>

#include "frontend/compose/formulas.h"
#include "support/rounding.h"

namespace onnx2rv::frontend {
namespace {

bool isAllZero(const Value& floats) { return floats.uniformValue() && floats.uniformValue()->real == 0; }

/// Keeps constant elements as the file stores them, with their scales and zero points.
Value encodedConstant(Builder& builder, const Value& x, const Scaling& scaling) {
  Encoding encoding{x.encoding().storage};
  encoding.dims = x.dims();
  const Indices anywhere = variablesFor(x.shape());
  for (const Expr& index : anywhere) {
    const auto variesAlong = [&](const Value& parameter) {
      return parameter && !index.isLiteral() && scaling.parameterAt(parameter, x, anywhere).dependsOn(index);
    };
    const bool varies = variesAlong(scaling.scale) || variesAlong(scaling.zero);
    const auto axis = std::ssize(encoding.block);
    const bool isBlocked = varies && scaling.blockSize > 0 && axis == normalizedAxis(scaling.axis, x.rank());
    encoding.block.push_back(isBlocked ? scaling.blockSize : varies ? 1 : encoding.dims[axis]);
  }
  const auto ofEachBlock = [&](const Value& parameter) {
    const Value table = builder.map(shapeOf(encoding.blockCounts()), [&](Indices at) {
      for (size_t axis = 0; axis < at.size(); ++axis) at[axis] = at[axis] * encoding.block[axis];
      return scaling.parameterAt(parameter, x, at);
    });
    return table.constant();
  };
  encoding.scales = ofEachBlock(scaling.scale).converted(ElementType::Float32).reals();
  encoding.zeroPoints = scaling.zero ? ofEachBlock(scaling.zero).integers() : Dims(encoding.scales.size());
  return {x.stored(), encoding.simplified()};
}

}  // namespace

Expr Scaling::parameterAt(const Value& parameter, const Value& tensor, const Indices& at) const {
  if (parameter.count() == 1) return onlyElement(parameter);
  const int64_t along = normalizedAxis(axis, tensor.rank());
  if (blockSize == 0 && parameter.rank() > 1) {
    // The matrix products allow one for each row or column of each matrix.
    requireBroadcastsTo(parameter, tensor.shape());
    return parameter.broadcast(at);
  }
  const Dims wanted =
      blockSize > 0 ? with(tensor.dims(), along, ceilDivide(tensor.dim(along), blockSize)) : Dims{tensor.dim(along)};
  require(parameter.dims() == wanted, "a scale or a zero point has the shape {}, and must have {}",
          toString(parameter.dims()), toString(wanted));
  return parameter(blockSize > 0 ? with(at, along, at[along] / blockSize) : Indices{at[along]});
}

Expr Scaling::centredAt(const Value& tensor, const Indices& at) const {
  const ElementType type = isFloat(tensor.type()) ? tensor.type() : ElementType::Int32;
  return zero ? cast(tensor(at), type) - cast(parameterAt(zero, tensor, at), type) : cast(tensor(at), type);
}

Value centredOn(Builder& builder, const Value& x, const Scaling& scaling) {
  return builder.map(x.shape(), [&](const Indices& at) { return scaling.centredAt(x, at); });
}

void stateEncoding(Builder& builder, const Value& integers, const Scaling& scaling) {
  const bool isPerTensor = scaling.scale.uniformValue() && (!scaling.zero || scaling.zero.uniformValue());
  if (!isPerTensor || integers.isConstant() || isFloat(integers.type()) || bytesOf(integers.type()) > 2) return;
  const double scale = static_cast<float>(realOf(*scaling.scale.uniformValue(), scaling.scale.type()));
  const int64_t zeroPoint = scaling.zero ? scaling.zero.constant().integer(0) : 0;
  if (scale > 0 && std::isfinite(scale))
    builder.stateEncoding(integers, Encoding::perTensor(dataTypeOf(integers.type()), scale, zeroPoint));
}

Value dequantized(Builder& builder, const Value& x, const Scaling& scaling) {
  // ONNX allows a float no zero point but 0, and a zero point in an encoding is an integer.
  const bool hasWholeZero =
      !scaling.zero || (scaling.zero.isConstant() && (isInteger(scaling.zero.type()) || isAllZero(scaling.zero)));
  if (x.isConstant() && !x.encoding().isScaled() && x.count() > 0 && scaling.scale.isConstant() && hasWholeZero)
    return encodedConstant(builder, x, scaling);
  stateEncoding(builder, x, scaling);
  return builder.map(x.shape(), [&](const Indices& at) {
    return cast(scaling.centredAt(x, at), ElementType::Float32) *
           cast(scaling.parameterAt(scaling.scale, x, at), ElementType::Float32);
  });
}

}  // namespace onnx2rv::frontend
