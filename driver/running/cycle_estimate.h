// Applies the backend's model of a pipeline to what QEMU saw running.
#pragma once

#include "backend/isa.h"
#include "sim/device.h"

namespace onnx2rv::driver {

/// For each edge of `trace`: the cycles that one pass along it and through its block takes.
std::vector<int64_t> estimateEdgeCycles(const sim::Trace& trace, const backend::Isa& isa);
/// Of the slowest hart, in a run or a step. 0 where the device gives no traces.
uint64_t estimateCycles(const sim::RunReport& report, const backend::Isa& isa);

}  // namespace onnx2rv::driver
