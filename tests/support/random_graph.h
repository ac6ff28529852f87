// Small random networks whose shapes are as awkward as ONNX allows.
#pragma once

#include <vector>

#include "frontend/graph/model.h"

namespace onnx2rv::tests {

struct RandomGraph {
  frontend::Model model;
  std::vector<ir::Tensor> inputs;
  /// What the interpreter gives for the function as it is imported, before any pass.
  std::vector<ir::Tensor> expected;
};

/// Every tensor in it stays near 1 in magnitude, so that one tolerance suits all seeds.
RandomGraph randomGraph(uint64_t seed);

/// One that starts with a 3x3 convolution of stride 1, large enough for Winograd's form to pay.
RandomGraph randomGraphWithLargeConvolution(uint64_t seed);

/// One ConvInteger or MatMulInteger of any bytes, large enough for packed products to pay. With `forWinograd` it is a
/// 3x3 convolution of stride 1.
RandomGraph randomIntegerLayer(uint64_t seed, bool forWinograd);

}  // namespace onnx2rv::tests
