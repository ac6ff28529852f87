// Winograd's form and packed products, on random layers that are large enough to be given them.
#include "tests/support/checks.h"
#include "tests/support/emulated.h"
#include "tests/support/random.h"
#include "tests/support/random_graph.h"

namespace onnx2rv::tests {
namespace {

/// Compares the graph's run with the interpreter's, and says whether it had a kernel of this kind.
bool checkUsing(std::string_view kind, const RandomGraph& graph, const Machine& core, double tolerance) {
  const driver::Compilation compilation = driver::compile(graph.model, core.options());
  const sim::Inference inference = Emulated(compilation).run(graph.inputs);
  EXPECT_EQ(inference.report.status, 0);
  EXPECT_TRUE(areClose(inference.outputs, graph.expected, tolerance));
  return compilation.program.module.assembly("weights.bin").find(kind) != std::string::npos;
}

TEST(RandomShortcuts, WinogradMatchesTheInterpreter) {
  int seed = 2'000'000;
  for (const Machine& core :
       {Machine{"rv32imac", kQ16}, Machine{"rv64imac", kQ16}, Machine{"rv32emc_zba_zbb", kQ16},
        Machine{"rv32imafc", kFloat32}, Machine{"rv32imac", kFixed}, Machine{"rv64imac", kFixed}}) {
    for (const int last = seed + seedCount(2); seed < last; ++seed) {
      SCOPED_TRACE(fmt::format("seed {} on {}", seed, core.march));
      const double tolerance = core.precision == kQ16 ? 0x1p-12 : 1e-5;
      EXPECT_TRUE(checkUsing("_winograd_", randomGraphWithLargeConvolution(seed), core, tolerance));
    }
  }
}

TEST(RandomShortcuts, IntegerLayersEqualTheInterpreter) {
  for (int seed = 0; seed < seedCount(6); ++seed) {
    SCOPED_TRACE(fmt::format("seed {}", seed));
    const bool forWinograd = seed % 3 == 0;
    const RandomGraph graph = randomIntegerLayer(seed, forWinograd);
    EXPECT_TRUE(checkUsing("_packed_", graph, {"rv64imac", kQ16}, 0));
    if (forWinograd) {
      EXPECT_TRUE(checkUsing("_winograd_", graph, {"rv32imc", kQ16}, 0));
    }
  }
}

}  // namespace
}  // namespace onnx2rv::tests
