// Folding in bulk gives the interpreter's very bits.
#include <algorithm>

#include "ir/bulk.h"

#include <gtest/gtest.h>

#include "ir/builder.h"
#include "ir/interpreter.h"

namespace onnx2rv::tests {
namespace {

using namespace ir;
using enum ElementType;

Value scrambled(ElementType type, const Dims& dims) {
  return Value(generateTensor(type, dims, [&](int64_t index) {
    const int64_t bits = (index + 1) * 2654435761 % 1000003 - 500000;
    return isFloat(type) ? Number{.real = static_cast<double>(bits) / 977} : wrappedTo(type, bits);
  }));
}

void expectSameAsInterpreter(const Dims& dims, const Formula& formula, Status expectedStatus = Status::Done) {
  const Indices at = variablesFor(shapeOf(dims));
  const Expr value = formula(at);
  const Value result(value.type(), shapeOf(dims));
  const Compute compute{{}, {{at, result(at).operand(0), value}}};
  Function function;
  function.blocks.push_back({{}, {{result, compute, {}}}, Return{{result}}});
  const Interpretation expected = interpret(function, {});

  ASSERT_TRUE(suitsBulk(compute));
  Status status = Status::Done;
  const Tensor actual = evaluateInBulk(compute, result, &Value::constant, status);
  EXPECT_TRUE(std::ranges::equal(actual.bytes(), expected.values[0].bytes()));
  EXPECT_EQ(status, expectedStatus);
  EXPECT_EQ(expected.status, expectedStatus);
}

TEST(Bulk, MovesElementsOfEveryType) {
  for (const ElementType type : {Bool, Int8, UInt8, Int16, UInt16, Int32, UInt32, Int64, UInt64, Float32, Float64}) {
    const Value source = scrambled(type, {3, 300, 2});
    expectSameAsInterpreter({2, 300, 3}, [&](const Indices& at) { return source({at[2], 299 - at[1], at[0]}); });
    for (const ElementType other : {Int32, Float32})
      expectSameAsInterpreter({3, 300, 2}, [&](const Indices& at) { return cast(source(at), other); });
  }
}

TEST(Bulk, Dequantizes) {
  const Value integers = scrambled(UInt8, {5, 513});
  const Value zeros = scrambled(UInt8, {5});
  const Value scales = scrambled(Float32, {5, 17});
  expectSameAsInterpreter({5, 513}, [&](const Indices& at) {
    return cast(cast(integers(at), Int32) - cast(zeros({at[0]}), Int32), Float32) * scales({at[0], at[1] / 32});
  });
}

TEST(Bulk, ComputesWithIndicesAndRows) {
  const Value x = scrambled(Float32, {7, 260});
  const Value rows = scrambled(Float32, {7});
  expectSameAsInterpreter({7, 260}, [&](const Indices& at) {
    const Expr normalized = (x(at) - rows({at[0]})) / sqrt(abs(rows({at[0]})) + 0.1);
    return select(at[0] * 30 < at[1], normalized, cast(at[1], Float32) + x(at));
  });
}

TEST(Bulk, ReportsAnIndexOutOfRange) {
  const Value table = scrambled(Float32, {100});
  const Value indices = scrambled(Int8, {400});
  expectSameAsInterpreter(
      {400}, [&](const Indices& at) { return table({indices(at)}); }, Status::IndexOutOfRange);
}

}  // namespace
}  // namespace onnx2rv::tests
