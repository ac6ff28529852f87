#include "driver/fitting.h"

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

}  // namespace onnx2rv::driver
