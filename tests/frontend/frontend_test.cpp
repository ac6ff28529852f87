// Data files, element types and attributes, and a few operators against results worked out from ONNX's definitions.
#include <cmath>

#include "data/npy.h"
#include "frontend/importer.h"
#include "frontend/onnx/tensor_proto.h"
#include "ir/interpreter.h"
#include "tests/support/checks.h"
#include "tests/support/model_maker.h"

namespace onnx2rv::tests {
namespace {

using namespace frontend;
using namespace std::string_literals;
using ir::Dims;
using ir::ElementType;
using ir::Tensor;
using Reals = std::vector<double>;

std::string npy(const std::string& header, const std::string& data) {
  return "\x93NUMPY\1\0"s + static_cast<char>(header.size()) + '\0' + header + data;
}

TEST(Npy, IsWrittenWithItsDataAligned) {
  std::string header = "{'descr': '<i2', 'fortran_order': False, 'shape': (2,), }";
  header.resize(117, ' ');
  EXPECT_EQ(data::serializeNpy({DataType::Int16, Tensor::ofIntegers(ElementType::Int16, {2}, {258, -1})}),
            npy(header + '\n', "\2\1\xff\xff"));
}

TEST(Npy, IsReadInEitherByteOrderAndFortranOrder) {
  const TypedTensor big =
      data::parseNpy(npy("{'descr': '>u2', 'fortran_order': False, 'shape': (1L, 2L), }", "\1\2\0\3"s));
  EXPECT_EQ(big.type, DataType::UInt16);
  EXPECT_EQ(big.values.dims(), (Dims{1, 2}));
  EXPECT_EQ(big.values.reals(), (Reals{258, 3}));
  EXPECT_EQ(
      data::parseNpy(npy("{'descr': '|i1', 'fortran_order': True, 'shape': (2, 3), }", "\1\2\3\4\5\6")).values.reals(),
      (Reals{1, 3, 5, 2, 4, 6}));
}

TEST(Npy, SaysWhatIsWrongWithAFile) {
  const auto refuses = [](std::string_view words, const std::string& contents) {
    return failsWith(words, [&] { data::parseNpy(contents); });
  };
  EXPECT_TRUE(refuses("not plain numbers", npy("{'descr': '|O', 'fortran_order': False, 'shape': (), }", "")));
  EXPECT_TRUE(refuses("has no shape", npy("{'descr': '<f4', 'fortran_order': False}", "")));
  EXPECT_TRUE(refuses("not a list of numbers", npy("{'descr': '<f4', 'fortran_order': False, 'shape': (n,)}", "")));
  const std::string whole = data::serializeNpy({DataType::Float32, Tensor::ofReals(ElementType::Float32, {2}, {1, 2})});
  for (size_t length = 0; length < whole.size(); ++length)
    EXPECT_THROW(data::parseNpy(whole.substr(0, length)), UserError) << length;
}

TEST(TensorFiles, KeepEveryTypeAndShape) {
  for (int number = 1; number <= static_cast<int>(DataType::Int2); ++number) {
    const ir::DataTypeFacts& facts = factsOf(static_cast<DataType>(number));
    if (!facts.held) continue;
    for (const Dims& dims : {Dims{}, Dims{0, 2}, Dims{3, 1}}) {
      SCOPED_TRACE(fmt::format("{} {}", facts.name, ir::toString(dims)));
      Reals values{1, facts.narrowFloat ? 0.5 : 0, 1};
      values.resize(ir::elementCount(dims));
      const TypedTensor tensor{facts.type, Tensor::ofReals(ElementType::Float64, dims, values).converted(*facts.held)};
      const TypedTensor fromProto = parseTensorProto(serializeTensorProto("x", tensor), {}).typed();
      EXPECT_EQ(fromProto.type, facts.type);
      EXPECT_TRUE(isClose(fromProto.values, tensor.values, 0));
      EXPECT_TRUE(isClose(data::parseNpy(data::serializeNpy(tensor)).values, tensor.values, 0));
    }
  }
}

const ir::NarrowFloat& formatOf(DataType type) { return factsOf(type).narrowFloat.value(); }

TEST(NarrowFloats, HaveTheRangesOfTheirSpecifications) {
  using enum DataType;
  for (const auto& [type, largest, least] : {std::tuple(Float16, 65504.0, 0x1p-24),
                                             {BFloat16, 0x1.fep127, 0x1p-133},
                                             {Float8E4M3FN, 448, 0x1p-9},
                                             {Float8E4M3FNUZ, 240, 0x1p-10},
                                             {Float8E5M2, 57344, 0x1p-16},
                                             {Float8E5M2FNUZ, 57344, 0x1p-17},
                                             {Float4E2M1, 6, 0.5}}) {
    EXPECT_EQ(formatOf(type).largest(), largest) << nameOf(type);
    EXPECT_EQ(formatOf(type).decode(1), least) << nameOf(type);
  }
  EXPECT_EQ(formatOf(Float8E8M0).decode(0), 0x1p-127);
  EXPECT_EQ(formatOf(Float8E8M0).largest(), 0x1p127);
  EXPECT_EQ(formatOf(Float16).encode(-2), 0xc000);
  EXPECT_EQ(formatOf(Float16).encode(65519), 0x7bff);
  EXPECT_EQ(formatOf(Float16).encode(65520), 0x7c00);
  EXPECT_EQ(formatOf(Float8E4M3FN).encode(1000), 0x7f);
  EXPECT_EQ(formatOf(Float8E4M3FNUZ).encode(-0.0), 0);
  EXPECT_EQ(formatOf(Float8E5M2FNUZ).encode(NAN), 0x80);
  EXPECT_EQ(formatOf(Float4E2M1).encode(1000), 7);
}

TEST(NarrowFloats, KeepEveryPatternAndRoundTiesToEven) {
  for (int number = 1; number <= static_cast<int>(DataType::Int2); ++number) {
    const ir::DataTypeFacts& facts = factsOf(static_cast<DataType>(number));
    for (uint32_t bits = 0; facts.narrowFloat && bits < 1U << facts.bits; ++bits) {
      const ir::NarrowFloat& format = *facts.narrowFloat;
      const double value = format.decode(bits);
      if (std::isnan(value)) continue;
      ASSERT_EQ(format.encode(value), bits) << facts.name;
      if (std::abs(value) >= format.largest() || format.isExponentOnly()) continue;
      ASSERT_EQ(format.encode((value + format.decode(bits + 1)) / 2), bits + bits % 2) << facts.name;
    }
  }
}

TEST(NarrowIntegers, ArePackedFromTheLowBits) {
  const Bytes packed{std::byte{0x8f}, std::byte{0x07}};
  const Tensor values = decodeElements(DataType::Int4, {3}, packed);
  EXPECT_EQ(values.reals(), (Reals{-1, -8, 7}));
  EXPECT_EQ(encodeElements(DataType::Int4, values), packed);
  EXPECT_EQ(decodeElements(DataType::UInt2, {6}, packed).reals(), (Reals{3, 3, 0, 2, 3, 1}));
}

Tensor floats(const Dims& dims, const Reals& values) { return Tensor::ofReals(ElementType::Float32, dims, values); }

Tensor evaluate(const std::string& opType, const std::vector<Tensor>& inputs, std::vector<Attribute> attributes = {}) {
  ModelMaker maker;
  Names names;
  for (const Tensor& input : inputs) names.push_back(maker.input(input.dims()));
  const Model model = maker.model({maker.node(opType, names, std::move(attributes))});
  return interpret(importModel(model, {}).function, inputs).values.at(0);
}

TEST(Attributes, MustAllBeUnderstood) {
  const auto refuses = [](std::string_view words, const std::string& opType, const Attribute& attribute) {
    return failsWith(words, [&] { evaluate(opType, {floats({1}, {1})}, {attribute}); });
  };
  EXPECT_TRUE(refuses("the attribute slope is not supported", "Relu", {"slope", 0.5}));
  EXPECT_TRUE(refuses("the attribute axis must be an integer", "Softmax", {"axis", 0.5}));
  EXPECT_TRUE(refuses("it may be none, tanh", "Gelu", {"approximate", "sigmoid"s}));
}

TEST(Operators, ConvPadsStridesAndDilates) {
  const Tensor image = floats({1, 1, 3, 3}, {1, 2, 3, 4, 5, 6, 7, 8, 9});
  const Tensor result = evaluate("Conv", {image, floats({1, 1, 2, 2}, {1000, 100, 10, 1})},
                                 {{"pads", Dims{1, 0, 0, 1}}, {"strides", Dims{2, 1}}, {"dilations", Dims{1, 2}}});
  EXPECT_TRUE(isClose(result, floats({1, 1, 2, 2}, {13, 20, 4679, 5080}), 0));
}

TEST(Operators, ConvKeepsGroupsApartInThreeDimensions) {
  const Tensor result = evaluate(
      "Conv",
      {floats({1, 2, 3, 1, 1}, {1, 2, 3, 4, 5, 6}), floats({2, 1, 2, 1, 1}, {10, 1, 100, 1}), floats({2}, {0.5, 0})},
      {{"group", int64_t{2}}, {"auto_pad", "SAME_LOWER"s}});
  EXPECT_TRUE(isClose(result, floats({1, 2, 3, 1, 1}, {1.5, 12.5, 23.5, 4, 405, 506}), 0));
}

TEST(Operators, PoolsHeedCeilModeAndPadding) {
  const Tensor signal = floats({1, 1, 4}, {-3, -6, -9, -12});
  std::vector<Attribute> attributes{
      {"kernel_shape", Dims{3}}, {"strides", Dims{2}}, {"pads", Dims{1, 1}}, {"ceil_mode", int64_t{1}}};
  EXPECT_TRUE(isClose(evaluate("MaxPool", {signal}, attributes), floats({1, 1, 3}, {-3, -6, -12}), 0));
  EXPECT_TRUE(isClose(evaluate("AveragePool", {signal}, attributes), floats({1, 1, 3}, {-4.5, -9, -12}), 1e-7));
  attributes.push_back({"count_include_pad", int64_t{1}});
  EXPECT_TRUE(isClose(evaluate("AveragePool", {signal}, attributes), floats({1, 1, 3}, {-3, -9, -6}), 1e-7));
}

TEST(Operators, ProductsBroadcastAndTranspose) {
  const Tensor matrix = floats({2, 2}, {1, 2, 3, 4});
  EXPECT_TRUE(isClose(evaluate("MatMul", {floats({2, 1, 1, 2}, {1, 2, 3, 4}), floats({2, 2, 1}, {10, 1, 100, 1})}),
                      floats({2, 2, 1, 1}, {12, 102, 34, 304}), 0));
  EXPECT_TRUE(isClose(evaluate("MatMul", {floats({2}, {10, 1}), matrix}), floats({2}, {13, 24}), 0));
  EXPECT_TRUE(isClose(evaluate("Gemm", {matrix, floats({1, 2}, {10, 1}), floats({2, 1}, {1, 2})},
                               {{"transA", int64_t{1}}, {"transB", int64_t{1}}, {"alpha", 2.0}, {"beta", 0.5}}),
                      floats({2, 1}, {26.5, 49}), 0));
}

}  // namespace
}  // namespace onnx2rv::tests
