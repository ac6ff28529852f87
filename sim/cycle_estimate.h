// Applies the backend's model of a pipeline to what QEMU saw running.
#pragma once

#include "sim/device.h"
#include "target/target.h"

namespace onnx2rv::sim {

/// Returns, for each edge of `trace`, the cycles that one pass along it and through its block takes.
std::vector<int64_t> estimateEdgeCycles(const Trace& trace, const Target& target);
/// Estimates the cycles of the slowest hart, in a run or a step. 0 where the device gives no traces.
uint64_t estimateCycles(const RunReport& report, const Target& target);

}  // namespace onnx2rv::sim
