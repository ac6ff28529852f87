// The whole compiler, from an ONNX model to code in QEMU, against the interpreter.
#include "ir/text/printer.h"
#include "tests/support/checks.h"
#include "tests/support/emulated.h"
#include "tests/support/random.h"
#include "tests/support/random_graph.h"

namespace onnx2rv::tests {
namespace {

struct Batch {
  Machine core;
  /// Each core has seeds of its own, so that together they meet more shapes.
  int firstSeed;
  int seeds;
  Goal goal{};
  int harts = 1;
};

std::ostream& operator<<(std::ostream& stream, const Batch& batch) {
  return stream << batch.core
                << (batch.goal.ram    ? "_ram"
                    : batch.goal.size ? "_size"
                                      : "")
                << (batch.harts > 1 ? fmt::format("_{}_harts", batch.harts) : "");
}

class RandomGraphs : public testing::TestWithParam<Batch> {};

TEST_P(RandomGraphs, MatchTheInterpreter) {
  const auto& [core, firstSeed, seeds, goal, harts] = GetParam();
  driver::CompileOptions options = core.options();
  options.goal = goal;
  options.harts = harts;
  const double tolerance = core.precision == kQ16 ? 0x1p-12 : 1e-5;
  for (int seed = firstSeed; seed < firstSeed + seedCount(seeds); ++seed) {
    SCOPED_TRACE(fmt::format("seed {}", seed));
    EXPECT_NO_THROW({
      const RandomGraph graph = randomGraph(seed);
      const driver::Compilation compilation = driver::compile(graph.model, options);
      const sim::Inference inference = Emulated(compilation, core.vectorBits).run(graph.inputs);
      EXPECT_EQ(inference.report.status, 0);
      EXPECT_TRUE(areClose(inference.outputs, graph.expected, tolerance)) << toText(compilation.function);
    });
  }
}

INSTANTIATE_TEST_SUITE_P(
    , RandomGraphs,
    testing::Values(
        Batch{{"rv32imac", kQ16}, 100'000, 16}, Batch{{"rv64imac", kQ16}, 200'000, 16},
        Batch{{"rv32imafc", kFloat32}, 300'000, 16}, Batch{{"rv64gc", kFloat32}, 400'000, 16},
        Batch{{"rv32ec", kQ16}, 500'000, 4}, Batch{{"rv64i", kQ16}, 600'000, 4},
        Batch{{"rv32imc_zba_zbb", kQ16}, 700'000, 4}, Batch{{"rv32imac", kFloat32}, 800'000, 4},
        Batch{{"rv64gcv", kFloat32}, 2'000'000, 12}, Batch{{"rv64gcv", kFloat32, 256}, 2'100'000, 6, {.ram = true}},
        Batch{{"rv64gcv_zvl256b", kQ16, 1024}, 2'200'000, 6},
        Batch{{"rv32imafc_zve32f", kFloat32, 1024}, 2'300'000, 6, {.size = true}},
        Batch{{"rv32imc_zve32x_zvl128b", kQ16}, 2'400'000, 12},
        Batch{{"rv32imc_zve32x_zvl128b", kQ16, 256}, 2'500'000, 6},
        Batch{{"rv32imac", kQ16}, 900'000, 12, {.ram = true}},
        Batch{{"rv64gc", kFloat32}, 1'000'000, 12, {.ram = true}},
        Batch{{"rv32imac", kQ16}, 1'100'000, 8, {.size = true}},
        Batch{{"rv64gc", kFloat32}, 1'200'000, 8, {.size = true}}, Batch{{"rv32imac", kQ16}, 2'000'000, 10, {}, 2},
        Batch{{"rv64gc", kFloat32}, 2'100'000, 10, {}, 3}, Batch{{"rv32imafc", kFloat32}, 2'200'000, 10, {}, 4},
        Batch{{"rv32ec", kQ16}, 2'300'000, 4, {.ram = true}, 3}, Batch{{"rv32imac", kFixed}, 3'000'000, 24},
        Batch{{"rv64imac_zba_zbb", kFixed}, 3'100'000, 12}, Batch{{"rv32ec", kFixed}, 3'200'000, 4},
        Batch{{"rv64i", kFixed}, 3'300'000, 4}, Batch{{"rv32imc_zve32x_zvl128b", kFixed, 256}, 3'400'000, 12},
        Batch{{"rv64gcv", kFixed}, 3'500'000, 6}, Batch{{"rv32imac", kFixed}, 3'600'000, 12, {.ram = true}},
        Batch{{"rv32imac", kFixed}, 3'700'000, 6, {.size = true}}, Batch{{"rv32imac", kFixed}, 3'800'000, 10, {}, 3}),
    testing::PrintToStringParamName());

}  // namespace
}  // namespace onnx2rv::tests
