// The output of every node, as RISC-V code computes it.
//
// A build that keeps a node's output cannot fuse that node with the next. So one build keeps only the outputs at which
// the real build's layers end, and computes just as that does. A second one supplies the nodes inside the layers.
#pragma once

#include "driver/pipeline.h"
#include "driver/running/tolerance.h"
#include "sim/connection.h"

namespace onnx2rv::driver {

struct NodeOutput {
  ir::Origin node;
  std::string tensor;
  /// The nodes of the layer that ends here; none if the real build never stores this tensor.
  std::vector<ir::Origin> layer;
  /// The values have the samples joined along the first axis.
  ir::TypedTensor values;
  Rounding rounding;
};

/// Returns the outputs in the order of the nodes, without constants. `compilation` is the real build, from these
/// options. Runs in QEMU.
std::vector<NodeOutput> probeNodes(const frontend::Model& model, const CompileOptions& options,
                                   const Compilation& compilation, const std::vector<data::Feed>& feeds,
                                   const sim::DeviceOptions& target, int64_t mostSamples = INT64_MAX);

}  // namespace onnx2rv::driver
