// Tells from a model's own constants that it works with numbers which Q16.16 cannot hold.
#pragma once

#include <string>
#include <vector>

#include "ir/function.h"

namespace onnx2rv::backend::q16 {

/// Returns a warning for the first layer whose numbers are too large, and likewise for too small and too far apart.
std::vector<std::string> findLimits(const ir::Function& function);

}  // namespace onnx2rv::backend::q16
