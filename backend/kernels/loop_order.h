// Reorders the loops of a nest whose innermost one would go down a column that the cache cannot hold, or would repeat
// work that another order does once.
#pragma once

#include "ir/nest.h"
#include "target/target.h"

namespace onnx2rv::backend {

/// Returns nothing if the nest is best left as it is.
std::optional<ir::Nest> reorderedForCache(const ir::Nest& nest, const ir::Value& result, const Target& target);

/// Moves inwards the axis that leaves the least work in the innermost loop, as the channels do where each pixel has a
/// position to work out. Returns nothing unless that saves much.
std::optional<ir::Nest> reorderedForHoisting(const ir::Nest& nest, const ir::Value& result, const Target& target);

}  // namespace onnx2rv::backend
