// The work of `profile`.
#pragma once

#include "driver/commands/run_summary.h"
#include "driver/profile/profile.h"

namespace onnx2rv::driver {

struct ProfileReport {
  Profile profile;
  /// This is what --json prints.
  Json json;
};

/// Measures each layer, and writes the page if one is wanted.
ProfileReport profileModel(const ModelArguments& model, const ProfileArguments& arguments, const RunWatcher& afterRun);

}  // namespace onnx2rv::driver
