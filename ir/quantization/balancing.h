// Channels of very different sizes cannot share one scale. Balancing divides each channel of a layer's input by a
// factor and multiplies the weights that meet it by the same, which leaves the function as it was.
#pragma once

#include "ir/quantization/samples.h"
#include "ir/quantization/selection.h"

namespace onnx2rv::ir {

/// How finely the two factors of a product will be rounded.
struct Resolution {
  double inputSteps;
  double weightSteps;
};

/// These say how many times as wide as the samples show each balanced tensor's range should be.
using Headrooms = std::unordered_map<Value, double>;

struct BalancedFunction {
  Function function;
  Headrooms headrooms;
};

/// The factors go into the layer before where they can, and otherwise into a nest where they gain enough.
BalancedFunction balanceChannels(const Dataflow& dataflow, const std::vector<Sample>& samples,
                                 const Resolution& resolution, const Listener& listener);

}  // namespace onnx2rv::ir
