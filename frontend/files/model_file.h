// A model's file, by either of the two parsers.
#pragma once

#include <filesystem>

#include "frontend/model.h"

namespace onnx2rv::frontend {

enum class Parser : uint8_t {
  /// Protobuf's, in a build that has it.
  Usual,
  /// The project's own reader of the wire format.
  Own,
};

Model readModel(const std::filesystem::path& path, Parser parser = Parser::Usual);

}  // namespace onnx2rv::frontend
