// Reorders the loops of a nest whose innermost one would go down a column that the cache cannot hold.
#pragma once

#include "ir/nest.h"
#include "target/target.h"

namespace onnx2rv::backend {

/// Returns nothing if the nest is best left as it is.
std::optional<ir::Nest> reorderedForCache(const ir::Nest& nest, const ir::Value& result, const Target& target);

}  // namespace onnx2rv::backend
