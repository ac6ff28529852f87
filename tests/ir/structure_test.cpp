// Addresses, the verifier, the text form and the packer, against literal expectations.
#include <algorithm>

#include "ir/builder.h"
#include "ir/linear.h"
#include "ir/memory/packer.h"
#include "ir/text/printer.h"
#include "ir/verifier.h"
#include "tests/support/checks.h"
#include "tests/support/random.h"

namespace onnx2rv::tests {
namespace {

using namespace ir;
using enum ElementType;

TEST(Linear, CollectsEachFactorOnceWithTheLargestStrideFirst) {
  const Expr i = variable(4);
  const Expr j = variable(5);
  const Expr k = variable(6);
  const Linear linear = Linear::of((i + 2) * 3 - j * 10 + i + k - k);
  EXPECT_EQ(linear.offset, 6);
  ASSERT_EQ(linear.terms.size(), 2);
  EXPECT_TRUE(linear.terms[0].factor == j);
  EXPECT_EQ(linear.strideOf(i), 4);
  EXPECT_EQ(linear.strideOf(j), -10);
  EXPECT_EQ(linear.strideOf(k), 0);
  EXPECT_TRUE(linear.isAffine());
  EXPECT_FALSE(Linear::of(min(i, 2) * 3).isAffine());
  EXPECT_FALSE(Linear::of(i * j).isAffine());
}

TEST(Linear, LeavesArithmeticThatMayWrapWhole) {
  const Expr wrapping = variable(4) * (1 << 30);
  EXPECT_EQ(Linear::of(wrapping).strideOf(wrapping), 1);
}

TEST(Ranges, KeepTheCheckOfAnIndexIntoAnAxisOfOne) {
  const Value table(Float32, {1, 4});
  const std::vector<Expr> nodes = nodesOf(table({Value(Int64, {})({}), variable(4)}));
  EXPECT_EQ(std::ranges::count(nodes, Op::Checked, &Expr::op), 1);
}

TEST(Ranges, SeeAMagnitudeInASelect) {
  const Expr x = variable(6) - 2;
  EXPECT_TRUE(select(x < 0, -x, x).range().within({0, 3}));
}

TEST(Unflatten, SplitsAnAddressIntoIndices) {
  const Expr i = variable(2);
  const Expr j = variable(3);
  const std::optional<Indices> indices = unflatten(i * 20 + (4 - j * 2) + 5, {2, 4, 5});
  ASSERT_TRUE(indices);
  EXPECT_TRUE(Linear::of((*indices)[0]) == Linear::of(i));
  EXPECT_TRUE((*indices)[1].isLiteral(1));
  EXPECT_TRUE(Linear::of((*indices)[2]) == Linear::of(4 - j * 2));
}

TEST(Unflatten, RefusesATermThatCarries) {
  EXPECT_TRUE(unflatten(variable(3) + 2, {4, 5}));
  EXPECT_FALSE(unflatten(variable(3) + 3, {4, 5}));
  EXPECT_FALSE(unflatten(variable(20), {4, 5}));
}

/// A contraction, a nest, a jump and a branch, for each test to damage in one way.
class Sample : public testing::Test {
 protected:
  Sample() {
    Builder builder;
    x = builder.addInput("x", Float32, Dims{1, 3, 3, 2});
    const Value flag = builder.addInput("flag", Bool, Dims{});
    builder.setOrigin({"Conv", "stem"});
    const Value sums = builder.contract({.input = x,
                                         .weights = Value(Tensor::ofReals(Float32, {1, 1, 4}, {1, 2, 3, 0.5})),
                                         .columns = {.size = 2, .padding = 1},
                                         .low = 0},
                                        {1, 3, 3, 1});
    builder.setOrigin({"Square", "line\nbreak"});
    const Value squares = builder.map({3}, [&](const Indices& at) {
      const Expr sum = reduce(Op::Sum, Extent(3), [&](const Expr& column) { return sums({0, at[0], column, 0}); });
      return sum * sum;
    });
    const Value parameter(Float32, {3});
    builder.terminate(Jump{builder.addBlock({parameter}), {squares}});
    builder.continueIn(1);
    builder.terminate(Branch{flag, builder.addBlock(), builder.addBlock()});
    builder.continueIn(3);
    function = std::move(builder).finish({{"y", parameter}});
  }

  Instruction& instruction(size_t index) { return function.blocks[0].instructions[index]; }
  Contraction& contraction() { return std::get<Contraction>(instruction(0).operation); }
  Compute& compute() { return std::get<Compute>(instruction(1).operation); }
  Nest& nest() { return compute().nests[0]; }
  Jump& jump() { return std::get<Jump>(function.blocks[0].terminator); }
  Branch& branch() { return std::get<Branch>(function.blocks[1].terminator); }

  void expectRefused(std::string_view words, const std::function<void()>& damage) {
    const Function intact = function;
    verify(function);
    damage();
    EXPECT_TRUE(failsWith<InternalError>(words, [&] { verify(function); })) << words;
    function = intact;
  }

  Value x;
  Function function;
};

TEST_F(Sample, TheVerifierChecksDefinitionsAndPorts) {
  expectRefused("do not fit the inputs", [&] { function.inputs[0].type = Int32; });
  expectRefused("do not fit the outputs", [&] { function.outputs[0].dims = {4}; });
  expectRefused("defined twice", [&] { function.blocks[1].instructions.push_back(instruction(1)); });
  expectRefused("used before it is defined", [&] { std::swap(instruction(0), instruction(1)); });
}

TEST_F(Sample, TheVerifierChecksTerminators) {
  expectRefused("exactly one block returns", [&] { function.blocks[3].terminator = Abort{}; });
  expectRefused("exactly one block returns", [&] { function.blocks[2].terminator = function.blocks[3].terminator; });
  expectRefused("cannot be entered", [&] { jump().target = 0; });
  expectRefused("cannot be entered", [&] { branch().whenTrue = 4; });
  expectRefused("arguments do not fit", [&] { jump().arguments = {x}; });
  expectRefused("tests one bool", [&] { branch().condition = x; });
  expectRefused("passes no arguments", [&] { branch().whenTrue = 1; });
}

TEST_F(Sample, TheVerifierChecksNests) {
  expectRefused("initial contents", [&] { compute().initial = x; });
  expectRefused("stores the wrong type", [&] { nest().value = cast(nest().value, Int32); });
  expectRefused("may leave its tensor", [&] { nest().address = nest().address + 1; });
  expectRefused("not a variable", [&] { nest().axes.push_back(nest().address + 1); });
  expectRefused("reads its result", [&] { nest().value = load(instruction(1).result, 0); });
  expectRefused("variable", [&] { nest().axes.clear(); });
}

TEST_F(Sample, TheVerifierChecksContractions) {
  expectRefused("Conv \"stem\": a contraction has an operand of the wrong rank",
                [&] { contraction().input = x.reshaped({18}); });
  expectRefused("shapes of a contraction", [&] { contraction().rows.size = 2; });
  expectRefused("types of a contraction",
                [&] { contraction().weights = Value(contraction().weights.constant().converted(Float64)); });
  expectRefused("a bias is a constant", [&] { contraction().bias = x; });
  expectRefused("a residual does not fit", [&] { contraction().residual = x; });
}

TEST_F(Sample, HasATextForm) {
  EXPECT_EQ(toText(function), R"(version 1
input "x": float32[1, 3, 3, 2]
input "flag": bool[]
output "y": float32[3]
constant @0: float32[1, 1, 4] = {1, 2, 3, 0.5}

block0(%0: float32[1, 3, 3, 2], %1: bool[]):
  %2: float32[1, 3, 3, 1] = contract %0: float32[1, 3, 3, 2], @0: float32[1, 1, 4] window 1x2 padding 0x1 clamp 0..inf  # Conv "stem"
  %3: float32[3] = compute  # Square "line\x0abreak"
    for i0 < 3: [i0] = (t0 * t0)
      where t0 = sum(i1 < 3: %2[3*i0 + i1])
  jump block1(%3)

block1(%4: float32[3]):
  branch %1, block2, block3

block2():
  abort

block3():
  return %4
)");
}

TEST(Packer, ReusesMemoryThatIsNoLongerInUse) {
  EXPECT_EQ(pack({}, {}).bytes, 0);
  EXPECT_EQ(pack({{100, 1, 0, 1}, {40, 1, 1, 2}, {70, 1, 2, 3}, {70, 1, 3, 4}}, {}).bytes, 140);
  EXPECT_EQ(pack({{3, 1, 0, 0}, {8, 8, 0, 0}}, {}).bytes, 11);
}

TEST(Packer, OverlapsAResultFromBelow) {
  const Placement packing = pack({{100, 4, 0, 1}, {100, 4, 1, 2}}, {{.result = 1, .operand = 0, .lead = 10}});
  EXPECT_EQ(packing.offsets, (std::vector<int64_t>{12, 0}));
  EXPECT_EQ(packing.bytes, 112);
}

TEST(Packer, KeepsRandomBuffersApart) {
  for (int seed = 0; seed < seedCount(30); ++seed) {
    Random random(seed);
    std::vector<Buffer> buffers;
    std::vector<OverlapPermit> permits;
    for (size_t index = 0; index < 20; ++index) {
      const int64_t first = random.between(0, 12);
      buffers.push_back({random.between(1, 200), random.among({1, 4, 8}), first, first + random.between(0, 4)});
      if (index > 0 && random.oneIn(2)) permits.push_back({index, index - 1, random.between(0, 50)});
    }
    const auto [offsets, bytes] = pack(buffers, permits);
    for (size_t a = 0; a < buffers.size(); ++a) {
      EXPECT_EQ(offsets[a] % buffers[a].alignment, 0);
      EXPECT_TRUE(offsets[a] >= 0 && offsets[a] + buffers[a].bytes <= bytes);
      for (size_t b = 0; b < a; ++b) {
        bool safe = buffers[a].last < buffers[b].first || buffers[b].last < buffers[a].first ||
                    offsets[a] + buffers[a].bytes <= offsets[b] || offsets[b] + buffers[b].bytes <= offsets[a];
        for (const auto& [result, operand, lead] : permits)
          safe |= result == a && operand == b && offsets[a] + lead <= offsets[b];
        EXPECT_TRUE(safe) << "seed " << seed << ", buffers " << a << " and " << b;
      }
    }
  }
}

}  // namespace
}  // namespace onnx2rv::tests
