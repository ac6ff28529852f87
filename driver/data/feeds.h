// Which of a user's files goes to which input.
#pragma once

#include "driver/pipeline.h"

namespace onnx2rv::driver {

struct FileArgument {
  /// Empty where the user named no input.
  std::string input;
  std::string path;
};

/// The arrays of a .npz go to the inputs of their names. Other files without a name go to the inputs that are left, in
/// order; to state only if there are files for all of those.
std::vector<Feed> readFeedFiles(const std::vector<FileArgument>& files, const sim::Manifest& manifest,
                                const CompileOptions& options, std::string_view option);
/// The same for a model that is yet to be compiled. The data's shapes go into `options`.
std::vector<Feed> readFeedFiles(const std::vector<FileArgument>& files, const frontend::Model& model,
                                CompileOptions& options, std::string_view option);
/// Freezes inputs in `options`.
void readConstantFiles(const std::vector<FileArgument>& files, const frontend::Model& model, CompileOptions& options);

}  // namespace onnx2rv::driver
