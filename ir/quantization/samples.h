// Runs a function on the calibration samples, on the host.
#pragma once

#include "ir/interpreter.h"
#include "support/os/listener.h"

namespace onnx2rv::ir {

/// It has the arguments of one run, or what that run returned.
using Sample = std::vector<Tensor>;

struct Runs {
  /// These are the samples as they were run, each with the state that the one before had left.
  std::vector<Sample> arguments;
  std::vector<Sample> returned;
};

/// Runs the samples in turn, with a progress bar that has this label.
Runs runSamples(const Function& function, const std::vector<Sample>& samples, const Observer& observer,
                const std::string& label, const Listener& listener);

/// Returns nothing if the run fails.
Sample runSample(const Function& function, const Sample& arguments, const Observer& observer = {});

}  // namespace onnx2rv::ir
