#include <fmt/ranges.h>

#include "driver/cli/commands.h"
#include "driver/commands/compile.h"
#include "driver/commands/run_summary.h"
#include "support/rounding.h"
#include "support/text.h"

namespace onnx2rv::driver {
namespace {

void printSummary(const Emitted& emitted, const Board& board, const std::filesystem::path& output) {
  const auto& [manifest, footprint] = emitted;
  fmt::print("{}: {} on {} for {}, {} multiply-accumulates\n", output.string(), manifest.precision, manifest.march,
             manifest.board, withCommas(manifest.macs));
  const backend::Footprint ofModel = backend::footprintOf(manifest);
  const auto line = [&](std::string_view what, int64_t used, const Memory* memory, const std::string& parts) {
    const std::string share = memory == nullptr ? ""
                                                : fmt::format(" of {:>9} ({:>3}%)", withCommas(memory->bytes),
                                                              ceilDivide(100 * used, memory->bytes));
    fmt::print("  {:<5} {:>11} bytes{}  {}\n", what, withCommas(used), share, parts);
  };
  const auto ofFirmware = [](int64_t bytes) { return bytes > 0 ? ", firmware " + withCommas(bytes) : ""; };
  const std::string code = manifest.codeBytes ? withCommas(*manifest.codeBytes) : "not assembled";
  line("flash", footprint.flashBytes, board.chip ? &board.chip->flash : nullptr,
       fmt::format("code {}, weights {}{}", code, withCommas(manifest.weightBytes),
                   ofFirmware(footprint.flashBytes - ofModel.flashBytes)));
  const std::string resident =
      manifest.residentBytes > 0 ? fmt::format(" (with {} of weights)", withCommas(manifest.residentBytes)) : "";
  line("RAM", footprint.ramBytes, board.chip ? &board.chip->ram : nullptr,
       fmt::format("arena {}{}, stack {}{}{}", withCommas(manifest.arenaBytes), resident,
                   withCommas(manifest.stackBytes), manifest.residentCode ? ", code " + code : "",
                   ofFirmware(footprint.ramBytes - ofModel.ramBytes)));
  for (size_t index = 0; index < manifest.regions.size(); ++index) {
    const auto& [name, bytes] = manifest.regions[index];
    line(printable(name), bytes, &board.chip->moreRam[index], fmt::format("region {}", index + 1));
  }
  if (!board.chip) fmt::print("  {} sets no limit on either.\n", manifest.board);
  const backend::TimeEstimate& estimate = *manifest.estimate;
  fmt::print("  time  {}\n", estimateText(estimate));
  if (estimate.worstCycles > estimate.cycles) {
    const std::optional<double> milliseconds = estimate.worstMilliseconds();
    fmt::print("        at worst {} cycles{}, where the data leaves no zeros to skip\n",
               withCommas(estimate.worstCycles),
               milliseconds ? fmt::format(" ({} ms)", millisecondsText(*milliseconds)) : "");
  }
}

void printStream(const backend::Manifest& manifest) {
  if (!manifest.stream) return;
  const backend::StreamDescription& stream = *manifest.stream;
  fmt::print("Each run takes a hop of {} entries of a window of {}, and these figures are those of one hop.\n",
             withCommas(stream.hop), withCommas(stream.window));
  if (stream.sampleRate) {
    const std::optional<double> share = manifest.shareOfTime();
    fmt::print("At {:g} Hz a hop lasts {} ms, {}.\n", *stream.sampleRate,
               millisecondsText(1000 * static_cast<double>(stream.hop) / *stream.sampleRate),
               share ? fmt::format("and by the estimate takes {:.1f}% of the board's time{}", 100 * *share,
                                   *share > 1 ? ", so the board cannot keep up" : "")
                     : fmt::format("so a core needs {:.3g} MHz to keep up",
                                   static_cast<double>(manifest.estimate->cycles) * *stream.sampleRate /
                                       static_cast<double>(stream.hop) / 1e6));
  }
  if (stream.nodes.empty()) return;
  fmt::print("These nodes stream, and the others run on the whole window:\n");
  for (const std::string& node : stream.nodes) fmt::print("  {}\n", printable(node));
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
    printStream(emitted.manifest);
    printQuantization(emitted.manifest);
  }
  return 0;
}

}  // namespace onnx2rv::driver
