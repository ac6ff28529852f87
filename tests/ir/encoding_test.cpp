// Encoded constants stand for the right numbers, however they are cut into blocks and rearranged.
#include "ir/encoding.h"

#include <gtest/gtest.h>

#include "frontend/importer.h"
#include "ir/builder.h"
#include "ir/interpreter.h"
#include "ir/passes/passes.h"
#include "ir/text/parser.h"
#include "ir/text/printer.h"
#include "tests/support/checks.h"
#include "tests/support/random.h"
#include "tests/support/random_graph.h"

namespace onnx2rv::tests {
namespace {

using namespace ir;

/// By the definition of DequantizeLinear, with a division for each axis.
double numberAt(const Tensor& stored, const Encoding& encoding, int64_t index) {
  const Dims strides = stridesOf(encoding.dims);
  const Dims blockStrides = stridesOf(encoding.blockCounts());
  int64_t block = 0;
  for (size_t axis = 0; axis < strides.size(); ++axis)
    block += index / strides[axis] % encoding.dims[axis] / encoding.block[axis] * blockStrides[axis];
  return static_cast<double>(stored.integer(index) - encoding.zeroPoints[block]) * encoding.scales[block];
}

TEST(Encodings, KeepTheirNumbersThroughSimplifyingAndTransposing) {
  std::minstd_rand random(1);  // NOLINT(cert-msc32-c,cert-msc51-cpp): the test is the same every time
  const auto upTo = [&](int64_t most) { return static_cast<int64_t>(random() % most) + 1; };
  for (int trial = 0; trial < 300; ++trial) {
    const Dims dims{upTo(5), upTo(7), upTo(6)};
    Encoding encoding{DataType::Int8, {}, {}, dims, {upTo(dims[0]), upTo(dims[1]), upTo(dims[2])}};
    // Few different scales make many neighbouring blocks alike.
    for (int64_t block = 0; block < elementCount(encoding.blockCounts()); ++block) {
      encoding.scales.push_back(static_cast<double>(upTo(1 + trial % 2)) / 4);
      encoding.zeroPoints.push_back(upTo(1 + trial % 3) - 1);
    }
    const Tensor stored =
        generateTensor(ElementType::Int8, dims, [&](int64_t) { return Number{.integer = upTo(200) - 100}; });
    const Value weights(stored, encoding.simplified());

    Builder builder;
    const Value turned = builder.map({dims[2], dims[0], dims[1]}, [&](const Indices& at) {
      return weights({at[1], at[2], at[0]});
    });
    if (!weights.uniformValue()) {
      EXPECT_EQ(turned.encoding().storage, DataType::Int8);
      EXPECT_LE(turned.encoding().scales.size(), stored.count());
    }
    for (int64_t index = 0; index < stored.count(); ++index) {
      const double expected = numberAt(stored, encoding, index);
      ASSERT_EQ(weights.constant().real(index), expected) << "trial " << trial;
      ASSERT_EQ(turned.constant().real(index % dims[2] * dims[0] * dims[1] + index / dims[2]), expected)
          << "trial " << trial;
    }
  }
}

TEST(IrText, KeepsRandomGraphsAfterEveryPass) {
  for (int seed = 0; seed < seedCount(30); ++seed) {
    SCOPED_TRACE(seed);
    const RandomGraph graph = randomGraph(seed);
    std::string text;
    const auto readBack = [&](std::string_view pass, const Function& function) {
      text = toText(function);
      EXPECT_EQ(toText(parseFunction(text)), text) << "after " << pass;
    };
    const Function optimized = runPhase(Phase::Optimize, frontend::importModel(graph.model, {}).function, readBack);
    // The text gives a returned value the shape of its definition, and only the ports have the model's shapes.
    std::vector<Tensor> values = interpret(parseFunction(text), graph.inputs).values;
    for (size_t index = 0; index < values.size(); ++index)
      values[index] = values[index].reshaped(optimized.outputs[index].dims);
    EXPECT_TRUE(areClose(values, graph.expected, 5e-6));
  }
}

}  // namespace
}  // namespace onnx2rv::tests
