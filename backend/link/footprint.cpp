#include "backend/link/footprint.h"

#include <algorithm>

#include "support/os/elf.h"

namespace onnx2rv::backend {

Footprint footprintOf(const Manifest& manifest) {
  const int64_t codeBytes = manifest.codeBytes.value_or(0);
  return {codeBytes + manifest.weightBytes,
          manifest.arenaBytes + manifest.stackBytes + (manifest.residentCode ? codeBytes : 0)};
}

Footprint footprintOf(const std::filesystem::path& elf) {
  Footprint footprint;
  uint64_t ramStart = UINT64_MAX;
  for (const ElfSection& section : readElfSections(elf)) {
    if (!section.allocated) continue;
    if (section.stored) footprint.flashBytes += static_cast<int64_t>(section.size);
    if (!section.writable) continue;
    // The RAM is measured from end to end, so that the gaps of alignment count.
    ramStart = std::min(ramStart, section.address);
    footprint.ramBytes = std::max<int64_t>(footprint.ramBytes, section.address + section.size - ramStart);
  }
  return footprint;
}

}  // namespace onnx2rv::backend
