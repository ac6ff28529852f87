#include <fmt/ranges.h>

#include "driver/cli/commands.h"
#include "driver/commands/compile.h"
#include "support/rounding.h"
#include "support/text.h"

namespace onnx2rv::driver {
namespace {

void printSummary(const Emitted& emitted, const Board& board, const std::filesystem::path& output) {
  const auto& [manifest, footprint] = emitted;
  fmt::print("{}: {} on {} for {}, {} multiply-accumulates\n", output.string(), manifest.precision, manifest.march,
             manifest.board, withCommas(manifest.macs));
  const backend::Footprint ofModel = backend::footprintOf(manifest);
  const auto line = [&](std::string_view what, int64_t backend::Footprint::*bytes, Memory Chip::*memory,
                        std::string parts) {
    const int64_t used = emitted.footprint.*bytes;
    std::string share;
    if (board.chip) {
      const int64_t available = (*board.chip.*memory).bytes;
      share = fmt::format(" of {:>9} ({:>3}%)", withCommas(available), ceilDivide(100 * used, available));
    }
    if (used > ofModel.*bytes) parts += fmt::format(", firmware {}", withCommas(used - ofModel.*bytes));
    fmt::print("  {:<5} {:>11} bytes{}  {}\n", what, withCommas(used), share, parts);
  };
  const std::string code = manifest.codeBytes ? withCommas(*manifest.codeBytes) : "not assembled";
  line("flash", &backend::Footprint::flashBytes, &Chip::flash,
       fmt::format("code {}, weights {}", code, withCommas(manifest.weightBytes)));
  line("RAM", &backend::Footprint::ramBytes, &Chip::ram,
       fmt::format("arena {}, stack {}", withCommas(manifest.arenaBytes), withCommas(manifest.stackBytes)));
  if (!board.chip) fmt::print("  {} sets no limit on either.\n", manifest.board);
}

void printQuantization(const backend::Manifest& manifest) {
  if (const std::optional<backend::CalibrationResult>& result = manifest.calibration) {
    fmt::print("On {} calibration sample{}, the largest error is {:.2g} of output \"{}\" (--max-error {:g}). {}\n",
               result->samples, result->samples == 1 ? "" : "s", result->error, printable(result->output),
               result->maxError, result->widened.empty() ? "Nothing was widened." : "These were widened:");
    for (const auto& [nodes, what, to] : result->widened)
      fmt::print("  {}: its {}, to {}\n", printable(fmt::format("{}", fmt::join(nodes, " + "))), what, to);
  } else if (!manifest.weights.empty()) {
    fmt::print("The weights were rounded to {} unchecked. With --calibrate FILE the error is measured and limited.\n",
               manifest.weights);
  }
  if (manifest.floatNodes.empty()) return;
  fmt::print("These nodes run in {}, and the others as integers:\n", manifest.floatPrecision);
  for (const std::string& node : manifest.floatNodes) fmt::print("  {}\n", printable(node));
}

}  // namespace

int execute(const ModelArguments& model, const CompileArguments& arguments) {
  const auto [emitted, board] = compileToFiles(model, arguments);
  if (model.json) {
    fmt::print("{}", toJson(emitted.manifest));
  } else {
    printSummary(emitted, board, arguments.output);
    printQuantization(emitted.manifest);
  }
  return 0;
}

}  // namespace onnx2rv::driver
