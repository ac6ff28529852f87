#include "driver/footprint.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include "sim/elf.h"

namespace onnx2rv::driver {
namespace {

std::vector<std::string> remediesFor(const Footprint& footprint, const Compilation& compilation) {
  const Chip& chip = *compilation.board.chip;
  const sim::Manifest& manifest = compilation.manifest;
  std::vector<std::string> remedies;
  if (manifest.precision != "int8") {
    remedies.emplace_back("--precision int8 --calibrate FILE, which takes about a quarter of both");
  } else if (!manifest.floatNodes.empty()) {
    remedies.emplace_back("fewer layers outside int8 (see --keep)");
  }
  if (footprint.ramBytes > chip.ram.bytes)
    remedies.emplace_back("a smaller input (--shape), or fewer channels at the peak");
  if (footprint.flashBytes > chip.flash.bytes)
    remedies.emplace_back("fewer weights, or a part of the model (--outputs)");
  std::vector<std::string> larger;
  for (const Board& board : builtInBoards()) {
    if (board.chip && footprint.fits(*board.chip)) larger.push_back(board.name);
  }
  remedies.push_back(larger.empty() ? "--board linux" : fmt::format("a larger board: {}", fmt::join(larger, ", ")));
  return remedies;
}

}  // namespace

Footprint footprintOf(const sim::Manifest& manifest) {
  return {manifest.codeBytes.value_or(0) + manifest.weightBytes, manifest.arenaBytes + manifest.stackBytes};
}

Footprint footprintOf(const std::filesystem::path& elf) {
  Footprint footprint;
  uint64_t ramStart = UINT64_MAX;
  for (const sim::ElfSection& section : sim::readElfSections(elf)) {
    if (!section.allocated) continue;
    if (section.stored) footprint.flashBytes += static_cast<int64_t>(section.size);
    if (!section.writable) continue;
    // From end to end, so that the gaps of alignment count.
    ramStart = std::min(ramStart, section.address);
    footprint.ramBytes = std::max<int64_t>(footprint.ramBytes, section.address + section.size - ramStart);
  }
  return footprint;
}

std::string describeMisfit(const Footprint& footprint, const Compilation& compilation) {
  const Chip& chip = *compilation.board.chip;
  std::string text = fmt::format("the model does not fit {}\n", compilation.board.name);
  const auto line = [&](std::string_view what, int64_t needed, int64_t available) {
    text += fmt::format("  {:<5} {:>11} bytes needed, {} available{}\n", what, fmt::group_digits(needed),
                        fmt::group_digits(available), needed > available ? ": too much" : "");
  };
  line("flash", footprint.flashBytes, chip.flash.bytes);
  line("RAM", footprint.ramBytes, chip.ram.bytes);
  const std::vector<backend::LayerFacts>& layers = compilation.program.layers;
  const auto peak = std::ranges::max_element(layers, {}, &backend::LayerFacts::bytesInUse);
  if (peak != layers.end()) text += fmt::format("  RAM is at its peak in {}.\n", ir::describe(peak->origins));
  return text + fmt::format("Try:\n  - {}", fmt::join(remediesFor(footprint, compilation), "\n  - "));
}

}  // namespace onnx2rv::driver
