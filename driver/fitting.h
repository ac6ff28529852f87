// Making a model fit its board's memory, by giving up speed step by step.
#pragma once

#include "driver/pipeline.h"

namespace onnx2rv::driver {

struct Fitting {
  Compilation compilation;
  /// This is measured only for a chip.
  backend::Footprint footprint{};
  /// This says in words what was given up to fit, and is empty if nothing was.
  std::string concession{};

  bool fits() const { return !compilation.board.chip || footprint.fits(*compilation.board.chip); }
};

/// A model that does not fit comes back as small as it could be made.
Fitting generateToFit(const frontend::ImportedModel& optimized, const Board& board, backend::CodeOptions code,
                      const CompileOptions& options);

/// Measures the model alone, or the whole firmware around it, as exactly as the tools at hand allow.
backend::Footprint measure(const Compilation& compilation, bool wholeFirmware);

}  // namespace onnx2rv::driver
