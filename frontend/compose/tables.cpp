#include "frontend/compose/tables.h"

#include <bit>

namespace onnx2rv::frontend {

void reserveTable(Builder& builder, int64_t count) {
  // An element is worked out as a 64-bit number, and then stored.
  builder.constantFolder().spend({4.0 * static_cast<double>(count), 16.0 * static_cast<double>(count)});
}

Value realTable(const std::vector<double>& values, ElementType type) {
  return Value(Tensor::ofReals(type, {std::ssize(values)}, values));
}

Value integerTable(const std::vector<int64_t>& values) {
  Value widest(Tensor::ofIntegers(ElementType::Int64, {std::ssize(values)}, values));
  for (const ElementType type : {ElementType::UInt8, ElementType::UInt16, ElementType::Int32}) {
    if (widest.range().fits(type)) return Value(widest.constant().converted(type));
  }
  return widest;
}

Expr indexIn(const Value& table, const Indices& indices) { return cast(table(indices), ElementType::Int32); }

Expr lastPositionWhere(int64_t count, const std::function<Expr(const Expr&)>& holds) {
  Expr position = literal(ElementType::Int32, 0);
  for (auto step = static_cast<int64_t>(std::bit_floor(static_cast<uint64_t>(count - 1))); step > 0; step /= 2) {
    const Expr further = min(position + step, count - 1);
    position = select(holds(further), further, position);
  }
  return position;
}

}  // namespace onnx2rv::frontend
