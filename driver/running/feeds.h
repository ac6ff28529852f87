// Which of a user's files goes to which input.
#pragma once

#include "driver/pipeline.h"

namespace onnx2rv::driver {

struct FileArgument {
  /// This is empty where the user named no input.
  std::string input;
  std::string path;
};

/// The arrays of a .npz go to the inputs of their names. Other files without a name go to the inputs that are left, in
/// order; to state only if there are files for all of those.
std::vector<data::Feed> readFeedFiles(const std::vector<FileArgument>& files, const backend::Manifest& manifest,
                                      const CompileOptions& options, std::string_view option);
/// Reads the feeds for a model that is yet to be compiled. The data's shapes go into `options`.
std::vector<data::Feed> readFeedFiles(const std::vector<FileArgument>& files, const frontend::Model& model,
                                      CompileOptions& options, std::string_view option);
/// Freezes inputs in `options`.
void readConstantFiles(const std::vector<FileArgument>& files, const frontend::Model& model, CompileOptions& options);

}  // namespace onnx2rv::driver
