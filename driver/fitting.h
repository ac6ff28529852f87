// Making a model fit its board's memory, by giving up speed step by step, and then buying speed with what is left.
#pragma once

#include "driver/pipeline.h"

namespace onnx2rv::driver {

/// What the model needs of one memory, and what there is.
struct MemoryUse {
  std::string name;
  int64_t needed;
  int64_t available;
};

struct Fitting {
  Compilation compilation;
  /// This is measured only for a chip.
  backend::Footprint footprint{};
  std::optional<int64_t> maxRam{};
  /// This says in words what was given up to fit, and is empty if nothing was.
  std::string concession{};
  /// This much of the footprint's RAM was spare, and only buys speed.
  int64_t spentRamBytes = 0;

  /// Returns an entry for each limit that the board and `maxRam` set.
  std::vector<MemoryUse> uses() const;
  bool fits() const;
  /// Returns by how much the arena could grow, which is below 0 if it is too large.
  int64_t spareRam() const;
};

/// A model that does not fit comes back as small as it could be made.
Fitting generateToFit(const frontend::ImportedModel& optimized, const Board& board, backend::CodeOptions code,
                      const CompileOptions& options);

/// Measures the model alone, or the whole firmware around it, as exactly as the tools at hand allow.
backend::Footprint measure(const Compilation& compilation, bool wholeFirmware);

}  // namespace onnx2rv::driver
