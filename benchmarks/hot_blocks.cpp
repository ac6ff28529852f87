// hot_blocks ELF: runs a firmware on zeros, and lists the edges that it took, with what the pipeline model charges.
#include "sim/connection.h"
#include "sim/cycle_estimate.h"

int main(int argc, char** argv) try {
  using namespace onnx2rv;
  require(argc == 2, "usage: hot_blocks ELF");
  const backend::Manifest manifest = backend::readManifest(argv[1]);
  const sim::Connection connection = sim::openConnection(argv[1], manifest, {});
  connection.device->write(0, Bytes(manifest.arenaBytes));
  connection.device->reset();
  const sim::Trace trace = connection.device->run().harts.at(0);
  const std::vector<int64_t> cycles = sim::estimateEdgeCycles(trace, targetOf(manifest));
  fmt::print("from\tto\tbytes\tcount\tcycles\n");
  for (size_t index = 0; index < cycles.size(); ++index) {
    const auto& [from, to, count] = trace.edges[index];
    fmt::print("{}\t{}\t{}\t{}\t{}\n", from ? trace.blocks[*from].address : 0, trace.blocks[to].address,
               trace.blocks[to].code.size(), count, cycles[index]);
  }
} catch (const std::exception& error) {
  fmt::print(stderr, "error: {}\n", error.what());
  return 1;
}
