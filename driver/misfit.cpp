#include "driver/misfit.h"

#include <fmt/ranges.h>

#include <algorithm>

#include "driver/calibration.h"
#include "driver/size_trial.h"
#include "support/os/terminal.h"
#include "support/rounding.h"
#include "support/text.h"

namespace onnx2rv::driver {
namespace {

/// Options that differ from the user's, and the words for the difference.
struct Alternative {
  std::string words;
  CompileOptions options;
};

int bitsOfWeights(const CompileOptions& options) {
  const int ofPrecision = options.precision.integers ? 8 : 32;
  return options.weights ? std::min(factsOf(options.weights->type).bits, ofPrecision) : ofPrecision;
}

/// They run from the least loss of precision to the most.
std::vector<Alternative> alternativesTo(const CompileOptions& options, const ir::Function& function) {
  std::vector<Alternative> alternatives;
  const auto addWeights = [&](const Alternative& base) {
    for (const WeightOption& weights : kWeightOptions) {
      if (factsOf(weights.type).bits >= bitsOfWeights(base.options)) continue;
      alternatives.push_back({fmt::format("{} --weights {}", base.words, weights.name), base.options});
      alternatives.back().options.weights = weights;
    }
  };
  if (integersOf(function)) return {};
  addWeights({"", options});
  for (const Precision& precision : allPrecisions()) {
    if (!precision.integers || precision.integers == options.precision.integers) continue;
    if (options.precision.integers == ir::DataType::Int8) continue;
    Alternative integers{" --precision " + precision.name(), options};
    if (options.calibration.empty()) integers.words += " --calibrate FILE";
    integers.options.precision = precision;
    alternatives.push_back(integers);
    if (precision.integers == ir::DataType::Int8) addWeights(integers);
  }
  return alternatives;
}

std::string figuresOf(const BoardFit& fit) {
  return fmt::format("flash {}, RAM {}", withCommas(fit.footprint.flashBytes), withCommas(fit.neededRamBytes()));
}

/// Returns the words for the alternative if it fits, as it is or with nothing widened.
std::optional<std::string> tryAlternative(Alternative alternative, const frontend::ImportedModel& model,
                                          const Board& board) {
  const auto fits = [](const BoardFit& fit) { return fit.verdict == BoardFit::Verdict::Fits; };
  if (!alternative.words.empty()) {
    SizeTrial trial(model, alternative.options);
    if (const BoardFit fit = trial.tryOn(board); fits(fit))
      return fmt::format("{}: {}{}", alternative.words.substr(1), figuresOf(fit),
                         trial.madeUpCalibration() ? ", if the data widens no layer" : "");
  }
  constexpr double kLoose = 1;
  if (alternative.options.calibration.empty() || alternative.options.maxError >= kLoose) return std::nullopt;
  alternative.options.maxError = kLoose;
  const BoardFit fit = SizeTrial(model, alternative.options).tryOn(board);
  if (!fits(fit)) return std::nullopt;
  return fmt::format("{}: {}, with a larger error", (alternative.words + " --max-error 1").substr(1), figuresOf(fit));
}

std::vector<std::string> remediesFor(const frontend::ImportedModel& model, const CompileOptions& options,
                                     const Board& board) {
  std::vector<Alternative> alternatives = alternativesTo(options, model.function);
  alternatives.insert(alternatives.begin(), {"", options});
  if (!options.keep.empty()) {
    alternatives.push_back({" no --keep", options});
    alternatives.back().options.keep.clear();
  }
  std::vector<std::string> remedies;
  for (const Alternative& alternative : alternatives) {
    if (const std::optional<std::string> remedy = tryAlternative(alternative, model, board))
      remedies.push_back(*remedy);
  }

  // Another chip has an ISA of its own.
  CompileOptions elsewhere = options;
  elsewhere.march.clear();
  elsewhere.mabi.clear();
  SizeTrial trial(model, elsewhere);
  for (const Board& other : builtInBoards()) {
    if (!other.chip || other.name == board.name) continue;
    if (const BoardFit fit = trial.tryOn(other); fit.verdict == BoardFit::Verdict::Fits)
      remedies.push_back(fmt::format("--board {}: {}", other.name, figuresOf(fit)));
  }
  return remedies;
}

}  // namespace

std::string describeMisfit(const Fitting& misfit, const frontend::ImportedModel& unquantized,
                           const CompileOptions& options) {
  const Board& board = misfit.compilation.board;
  std::string text = fmt::format("the model does not fit {}\n", board.chip ? board.name : "--max-ram");
  for (const auto& [name, needed, available] : misfit.uses()) {
    text += fmt::format("  {:<5} {:>11} bytes needed, {} available{}\n", printable(name), withCommas(needed),
                        withCommas(available), needed > available ? ": too much" : "");
  }
  const std::vector<backend::LayerFacts>& layers = misfit.compilation.program.layers;
  const auto peak = std::ranges::max_element(layers, {}, &backend::LayerFacts::bytesInUse);
  if (peak != layers.end()) text += fmt::format("  RAM is at its peak in {}.\n", ir::describe(peak->origins));

  CompileOptions quiet = options;
  quiet.printAfter.clear();
  std::vector<std::string> remedies = remediesFor(unquantized, quiet, board);
  Fitting unlimited = misfit;
  unlimited.maxRam.reset();
  if (unlimited.fits())
    remedies.push_back(
        fmt::format("--max-ram {}K", ceilDivide(footprintOf(misfit.compilation.manifest).ramBytes, 1024)));
  if (remedies.empty())
    return text +
           "No precision makes it fit, and no other built-in chip holds it. It needs to be smaller, or --board linux.";
  return text + fmt::format("It would fit with:\n  {}", fmt::join(remedies, "\n  "));
}

}  // namespace onnx2rv::driver
