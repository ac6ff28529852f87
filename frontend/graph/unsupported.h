#pragma once

#include "support/error.h"

namespace onnx2rv::frontend {

/// The model asks for something that we do not do, where any other error says that it is invalid for its shapes.
/// Only the latter may be put off until the run takes that branch.
class Unsupported : public UserError {
 public:
  using UserError::UserError;
};

}  // namespace onnx2rv::frontend
