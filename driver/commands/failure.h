// An exception as a value, for the command line to print and for the library to return.
#pragma once

#include <cstdint>
#include <string>

namespace onnx2rv::driver {

struct Failure {
  enum class Kind : uint8_t { Usage, User, Run, Internal };

  Kind kind;
  std::string message;
  /// What --json prints.
  std::string json;
};

/// Describes the exception that is being handled.
Failure currentFailure();

}  // namespace onnx2rv::driver
