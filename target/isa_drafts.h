// Cores were built to drafts of V and B whose instructions differ from the ratified ones, and their SDKs and kernels
// call those by the same letters.
#pragma once

#include <string>
#include <vector>

#include "target/isa_string.h"

namespace onnx2rv {

/// Takes the drafts out of the string, so that no code uses them, and returns notes that say so.
std::vector<std::string> removeDrafts(IsaString& isa);

}  // namespace onnx2rv
