// Each pass leaves the instructions that it should, and the numbers as they were.
#include "ir/passes/passes.h"

#include "frontend/importer.h"
#include "ir/builder.h"
#include "ir/interpreter.h"
#include "ir/text/printer.h"
#include "ir/verifier.h"
#include "tests/support/checks.h"
#include "tests/support/model_maker.h"
#include "tests/support/random.h"
#include "tests/support/random_graph.h"

namespace onnx2rv::tests {
namespace {

using namespace ir;
using enum ElementType;
using Rewrite = Function (*)(Function);

Function optimize(Function function) { return runPhase(Phase::Optimize, std::move(function)); }

constexpr double kTolerance = 5e-6;

/// A letter for each instruction: C for a contraction, and n for nests.
std::string outlineOf(const Function& function) {
  std::string outline;
  for (const BasicBlock& block : function.blocks) {
    for (const Instruction& instruction : block.instructions)
      outline += std::holds_alternative<Contraction>(instruction.operation) ? 'C' : 'n';
  }
  return outline;
}

class Passes : public testing::Test {
 protected:
  Function imported(const Names& outputs) const { return frontend::importModel(maker.model(outputs), {}).function; }

  Function expectOutline(const Function& before, Rewrite pass, std::string_view outline) {
    Function after = removeDeadCode(pass(before));
    verify(after);
    EXPECT_EQ(outlineOf(after), outline) << toText(after);
    std::vector<Tensor> inputs;
    for (const Port& port : before.inputs) inputs.push_back(random.tensor(port.dims));
    EXPECT_TRUE(areClose(interpret(after, inputs).values, interpret(before, inputs).values, kTolerance));
    return after;
  }

  std::string constant(const Dims& dims) { return maker.constant(random.tensor(dims, 0.1, 1)); }
  std::string product(const std::string& x) { return maker.node("MatMul", {x, maker.constant(random.tensor({4, 4}))}); }
  std::string convolution(const std::string& x) {
    return maker.node("Conv", {x, maker.constant(random.tensor({3, 3, 3, 3})), constant({3})},
                      {{"pads", Dims{1, 1, 1, 1}}});
  }
  std::string normalization(const std::string& x, int64_t channels) {
    return maker.node("BatchNormalization",
                      {x, constant({channels}), constant({channels}), constant({channels}), constant({channels})});
  }
  static const Contraction& firstContraction(const Function& function) {
    return std::get<Contraction>(function.blocks[0].instructions.at(0).operation);
  }

  ModelMaker maker;
  Random random{1};
};

TEST_F(Passes, DeadInstructionsAndParametersGo) {
  Builder builder;
  const Value x = builder.addInput("x", Float32, Dims{3});
  const Value live = builder.map({3}, [&](const Indices& at) { return x(at) + 1; });
  const Value dead = builder.map({3}, [&](const Indices& at) { return live(at) * 2; });
  const Value result(Float32, {3});
  builder.terminate(Jump{builder.addBlock({Value(Float32, {3}), result}), {dead, live}});
  builder.continueIn(1);
  const Function after = expectOutline(std::move(builder).finish({{"y", result}}), removeDeadCode, "n");
  EXPECT_EQ(after.blocks[1].parameters.size(), 1);
}

TEST_F(Passes, CopiesAndConstantsFold) {
  Builder builder;
  const Value x = builder.addInput("x", Float32, Dims{2, 3});
  const Value copy = builder.map({2, 3}, [&](const Indices& at) { return x(at); });
  // The builder would compute this one on the spot.
  const Value weights(Float32, {2, 3});
  builder.function().blocks[0].instructions.push_back({weights, copyOf(Value(random.tensor({2, 3}))), {}});
  const Value doubled = builder.map({2, 3}, [&](const Indices& at) { return weights(at) * 2; });
  const Value y = builder.map({2, 3}, [&](const Indices& at) { return copy(at) + doubled(at); });
  const Function before = std::move(builder).finish({{"y", y}});
  EXPECT_EQ(outlineOf(before), "nnnn");
  expectOutline(before, foldConstants, "n");
}

TEST_F(Passes, NestsReadThroughViews) {
  const std::string turned = maker.node("Transpose", {maker.input({4, 6})});
  const Names halves = maker.nodeWithOutputs(2, "Split", {turned}, {{"num_outputs", int64_t{2}}});
  const Function before = imported({maker.node("Neg", {maker.node("Mul", halves)})});
  EXPECT_EQ(outlineOf(before), "nnnnn");
  expectOutline(before, foldViews, "nn");
}

TEST_F(Passes, OppositeTransposesLeaveNothing) {
  const std::string there = maker.node("Transpose", {maker.input({2, 3, 4})}, {{"perm", Dims{1, 2, 0}}});
  expectOutline(imported({maker.node("Transpose", {there}, {{"perm", Dims{2, 0, 1}}})}), optimize, "");
}

TEST_F(Passes, TransposesBetweenConvolutionsCancel) {
  const std::string first = convolution(maker.input({1, 3, 6, 6}));
  const std::string pooled = maker.node("MaxPool", {first}, {{"kernel_shape", Dims{2, 2}}});
  expectOutline(imported({convolution(convolution(pooled))}), optimize, "nCnCCn");
}

TEST_F(Passes, BatchNormalizationFoldsIntoTheWeights) {
  const Function before = imported({normalization(product(maker.input({2, 4})), 4)});
  EXPECT_EQ(outlineOf(before), "Cn");
  EXPECT_TRUE(firstContraction(expectOutline(before, foldBatchNormalization, "C")).bias);
}

TEST_F(Passes, BatchNormalizationStaysWhereItCannotFold) {
  const std::string x = maker.input({2, 4});
  const std::string shared = product(x);
  expectOutline(imported({shared, normalization(shared, 4)}), optimize, "Cn");
  expectOutline(imported({normalization(maker.node("Relu", {product(x)}), 4)}), optimize, "Cn");
  expectOutline(imported({maker.node("Mul", {product(x), constant({2, 1})})}), optimize, "Cn");
  expectOutline(imported({normalization(maker.node("MatMul", {x, maker.input({4, 4})}), 4)}), optimize, "Cn");
}

TEST_F(Passes, AResidualAndAReluJoinTheContraction) {
  const std::string x = maker.input({2, 4});
  const Function after =
      expectOutline(imported({maker.node("Relu", {maker.node("Add", {x, product(x)})})}), fuseEpilogues, "C");
  EXPECT_TRUE(firstContraction(after).residual);
  EXPECT_EQ(firstContraction(after).low, 0);
  // A contraction adds before it clamps.
  expectOutline(imported({maker.node("Add", {x, maker.node("Relu", {product(x)})})}), fuseEpilogues, "Cn");
}

TEST_F(Passes, AResidualBlockIsTwoContractions) {
  const std::string stem = convolution(maker.input({1, 3, 5, 5}));
  const std::string inner = maker.node("Relu", {normalization(convolution(stem), 3)});
  const std::string sum = maker.node("Add", {normalization(convolution(inner), 3), stem});
  expectOutline(imported({maker.node("Relu", {sum})}), optimize, "nCCCn");
}

TEST_F(Passes, NestsFuseUnlessThatRepeatsWork) {
  const std::string x = maker.input({8});
  const std::string costly = maker.node("Exp", {x});
  expectOutline(imported({maker.node("Add", {maker.node("Tanh", {costly}), x})}), fuseNests, "n");
  expectOutline(imported({maker.node("Neg", {costly}), maker.node("Tanh", {costly})}), fuseNests, "nnn");
  expectOutline(imported({maker.node("Add", {maker.input({50, 8}), costly})}), fuseNests, "nn");
}

TEST_F(Passes, EachAloneKeepsTheMeaningOfRandomGraphs) {
  for (int seed = 0; seed < seedCount(30); ++seed) {
    const RandomGraph graph = randomGraph(seed);
    const Function before = frontend::importModel(graph.model, {}).function;
    int index = 0;
    for (const Rewrite pass :
         {foldConstants, foldViews, chooseLayout, foldBatchNormalization, fuseEpilogues, fuseNests, optimize}) {
      const Function after = removeDeadCode(pass(before));
      verify(after);
      EXPECT_TRUE(areClose(interpret(after, graph.inputs).values, graph.expected, kTolerance))
          << "seed " << seed << ", pass " << index;
      ++index;
    }
  }
}

}  // namespace
}  // namespace onnx2rv::tests
