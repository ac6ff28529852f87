// Loop jamming: nests that compute much the same, as the outputs of a butterfly do, run in one loop that does it once.
#pragma once

#include "ir/nest.h"

namespace onnx2rv::backend {

/// Divides the nests of an instruction into runs that are best emitted together. Those of one run are coalesced, and
/// have the very same axes.
std::vector<std::vector<ir::Nest>> jammed(std::span<const ir::Nest> nests, const ir::Value& result);

}  // namespace onnx2rv::backend
