// The register-tiled kernel, for the generators that offer it.
#pragma once

#include "backend/kernels/plan.h"
#include "backend/kernels/tiling.h"

namespace onnx2rv::backend {

/// Returns the plan that writes this tiling. Its work is that of tiles which skip nothing.
Plan planOf(const Layer& layer, const Tiling& tiling);

}  // namespace onnx2rv::backend
