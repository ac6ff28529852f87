#include "driver/fitting.h"

#include <fmt/ranges.h>

#include <algorithm>

#include "driver/description.h"

namespace onnx2rv::driver {
namespace {

Compilation generateFor(const frontend::ImportedModel& model, const Board& board, const backend::CodeOptions& code,
                        const CompileOptions& options, int64_t enoughArena) {
  auto [function, program] = generateCode(model.function, code, IrTrace(options), enoughArena);
  if (options.tools.standalone) backend::requireEncodable(program.module);
  backend::Manifest manifest = describeProgram(program, model, code, board.name);
  std::vector<std::string> notes = code.target.isa.notes();
  notes.insert(notes.end(), model.notes.begin(), model.notes.end());
  return {std::move(function), std::move(program), std::move(manifest), std::move(notes), board, options.tools};
}

std::string concessionOf(Goal wanted, Goal taken, const Board& board) {
  if (taken.ram != wanted.ram || taken.size != wanted.size)
    return fmt::format("optimised for {}, to fit {}", describe(taken), board.name);
  if (taken.plainWeights != wanted.plainWeights)
    return fmt::format("left out Winograd's faster convolutions, to fit {}", board.name);
  return "";
}

std::vector<std::string> remediesFor(const backend::Footprint& footprint, const Compilation& compilation) {
  const Chip& chip = *compilation.board.chip;
  const backend::Manifest& manifest = compilation.manifest;
  std::vector<std::string> remedies;
  if (!manifest.isQuantized()) {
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

std::string describeMisfit(const backend::Footprint& footprint, const Compilation& compilation) {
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

}  // namespace

backend::Footprint measure(const Compilation& compilation, bool wholeFirmware) {
  if (!compilation.tools.canAssemble()) return footprintOf(compilation.manifest);
  const backend::Linker linker = linkerFor(compilation);
  // The encoder makes only the model's part of a firmware.
  return wholeFirmware && compilation.tools.hasGnuTools() ? linker.measureFirmware() : footprintOf(linker.manifest());
}

Fitting generateToFit(const frontend::ImportedModel& optimized, const Board& board, backend::CodeOptions code,
                      const CompileOptions& options) {
  if (!board.chip) return {generateFor(optimized, board, code, options, 0)};
  const Chip& chip = *board.chip;
  const Goal wanted = code.goal;
  for (int64_t enoughArena = 0;;) {
    Fitting fitting{generateFor(optimized, board, code, options, enoughArena)};
    fitting.footprint = measure(fitting.compilation, options.wholeFirmware);
    if (fitting.fits()) {
      fitting.concession = concessionOf(wanted, code.goal, board);
      return fitting;
    }
    // The larger weights, and the scratch that comes with them, are the first to go.
    if (code.goal == Goal{}) {
      code.goal.plainWeights = true;
      continue;
    }
    const int64_t excess = fitting.footprint.ramBytes - chip.ram.bytes;
    const Goal next{.ram = code.goal.ram || excess > 0,
                    .size = code.goal.size || fitting.footprint.flashBytes > chip.flash.bytes,
                    .plainWeights = code.goal.plainWeights};
    // Other kernels take another stack, so an arena that seemed enough may not be. The last try holds nothing back.
    const bool heldBack = enoughArena > 0 && excess > 0;
    if (next == code.goal && !heldBack) return fitting;
    if (excess > 0)
      enoughArena = code.goal.ram ? 0 : std::max<int64_t>(fitting.compilation.manifest.arenaBytes - excess, 0);
    code.goal = next;
  }
}

Compilation requireFit(Fitting fitting) {
  if (!fitting.fits()) throw UserError(describeMisfit(fitting.footprint, fitting.compilation));
  if (!fitting.concession.empty()) fitting.compilation.notes.push_back(fitting.concession);
  return std::move(fitting.compilation);
}

}  // namespace onnx2rv::driver
