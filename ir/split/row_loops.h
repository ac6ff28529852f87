// The splitter's policy for chains whose positions do not mix, as the frames of a sound's front end and the queries of
// an attention do not: a loop takes a few positions at a time through the whole chain.
#pragma once

#include "ir/function.h"

namespace onnx2rv::ir {

constexpr double kUsualSlack = 0.125;

/// Makes a loop of one chain after another at the peak of memory, and returns nothing unless that promises to lower the
/// peak by much. The tensors inside a loop may add `slack` times the RAM that it needs in any case.
std::optional<Function> withLoopsAtPeaks(const Function& function, double slack);

}  // namespace onnx2rv::ir
