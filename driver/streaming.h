// `--stream`: makes a model of whole windows one that takes a hop at a time.
#pragma once

#include "driver/compilation.h"

namespace onnx2rv::driver {

struct StreamedModel {
  ir::Function function;
  std::optional<backend::StreamDescription> description{};
  std::vector<std::string> notes{};
};

/// The model has been optimised and quantised. Without a stream, its function comes back as it is.
StreamedModel streamed(const frontend::ImportedModel& model, const CompileOptions& options);

}  // namespace onnx2rv::driver
