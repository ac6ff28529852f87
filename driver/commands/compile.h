// The work of `compile`.
#pragma once

#include "driver/commands/model_files.h"

namespace onnx2rv::driver {

struct Emitted {
  /// This manifest has the sizes that only assembling tells.
  backend::Manifest manifest;
  backend::Footprint footprint = backend::footprintOf(manifest);
};

/// Writes the files, and returns what is in them and the board that they are for.
std::pair<Emitted, Board> compileToFiles(const ModelArguments& model, const CompileArguments& arguments);

bool namesAssembly(const std::filesystem::path& output);
/// The weights of a large model go in a file beside it, as bytes.
void publishAssembly(const backend::Module& module, const std::filesystem::path& output, const Listener& listener);

}  // namespace onnx2rv::driver
