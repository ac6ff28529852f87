// How much of a chip's memory a model takes.
#pragma once

#include <filesystem>

#include "backend/link/manifest.h"
#include "target/boards.h"

namespace onnx2rv::backend {

struct Footprint {
  int64_t flashBytes = 0;
  /// This includes the stack.
  int64_t ramBytes = 0;

  /// This looks at the chip's first RAM alone.
  bool fits(const Chip& chip) const { return flashBytes <= chip.flash.bytes && ramBytes <= chip.ram.bytes; }
};

/// Returns that of the model alone, as a library.
Footprint footprintOf(const Manifest& manifest);
/// Returns that of a whole firmware.
Footprint footprintOf(const std::filesystem::path& elf);

}  // namespace onnx2rv::backend
