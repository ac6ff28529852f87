#include "ir/packed_constants.h"

#include <algorithm>
#include <cmath>

#include "ir/linear.h"
#include "support/rounding.h"

namespace onnx2rv::ir {

uint32_t Packing::encode(double stored) const {
  if (const std::optional<NarrowFloat>& layout = factsOf(type).narrowFloat) return layout->encode(stored);
  return static_cast<uint32_t>(static_cast<int64_t>(stored) - offset) & ((1U << bits()) - 1);
}

std::optional<Packing> packingOf(const Value& constant) {
  const DataType storage = constant.encoding().storage;
  const DataTypeFacts& facts = factsOf(storage);
  if (!constant.isConstant() || facts.bits > 16 || storage == DataType::Bool) return std::nullopt;
  if (!facts.narrowFloat) {
    const DataType type = facts.bits <= 4 ? DataType::Int4 : facts.bits == 8 ? DataType::Int8 : DataType::Int16;
    return Packing{type, static_cast<int64_t>(std::max<Wide>(rangeOf(storage).high - rangeOf(type).high, 0))};
  }
  const Tensor stored = constant.stored();
  for (int64_t index = 0, count = stored.count(); index < count; ++index) {
    if (!std::isfinite(stored.real(index))) return std::nullopt;
  }
  // Float16 holds every number of the float8s and of float4, unless they have float32's range.
  return Packing{facts.narrowFloat->exponentBits == 8 ? DataType::BFloat16 : DataType::Float16};
}

Tensor packedElements(const Tensor& stored, const Packing& packing) {
  const int64_t count = stored.count();
  const auto bitsAt = [&](int64_t index) { return index < count ? packing.encode(stored.real(index)) : 0; };
  if (packing.type == DataType::Int4) {
    return generateTensor(ElementType::Int8, {ceilDivide(count, 2)}, [&](int64_t pair) {
      return wrappedTo(ElementType::Int8, bitsAt(2 * pair) | bitsAt(2 * pair + 1) << 4);
    });
  }
  const ElementType type = packing.bits() == 8 ? ElementType::Int8 : ElementType::Int16;
  return generateTensor(type, {count}, [&](int64_t index) { return wrappedTo(type, bitsAt(index)); });
}

Expr blockAt(const Encoding& encoding, const Expr& address) {
  const Dims strides = stridesOf(encoding.dims);
  const std::optional<Indices> indices = unflatten(address, encoding.dims);
  Indices blocks;
  for (size_t axis = 0; axis < strides.size(); ++axis) {
    const Expr index = indices ? (*indices)[axis] : address / strides[axis] % encoding.dims[axis];
    blocks.push_back(index / encoding.block[axis]);
  }
  return flatten(blocks, encoding.blockCounts());
}

}  // namespace onnx2rv::ir
