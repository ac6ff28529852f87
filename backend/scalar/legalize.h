// Rewrites the operations that the ISA has no instruction for in terms of those that it has.
#pragma once

#include "ir/nest.h"
#include "target/isa.h"

namespace onnx2rv::backend {

ir::Nest legalized(const ir::Nest& nest, const Isa& isa);

}  // namespace onnx2rv::backend
