// The arithmetic of a contraction that sums the upper words of its products, in two instructions a term.
#pragma once

#include <memory>

#include "backend/formats/arithmetic.h"

namespace onnx2rv::backend {

std::unique_ptr<Arithmetic> makeUpperWordArithmetic(Module& module, const ir::Contraction& contraction, Width width);

}  // namespace onnx2rv::backend
