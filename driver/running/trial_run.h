// Runs a tiny model from end to end, to see what this computer's QEMU can do.
#pragma once

#include <string>

#include "sim/qemu.h"

namespace onnx2rv::driver {

struct TrialRun {
  bool countsInstructions;
  bool loadsPlugin;
};

/// Fails as a user's own run would, or if the outputs are wrong.
TrialRun tryQemu(sim::Platform platform, int xlen, const std::string& toolPrefix);

}  // namespace onnx2rv::driver
