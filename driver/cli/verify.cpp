#include <fmt/ranges.h>

#include <algorithm>

#include "driver/cli/commands.h"
#include "driver/commands/verify.h"
#include "support/text.h"

namespace onnx2rv::driver {
namespace {

std::string percentOf(double share) { return fmt::format("{:.1f}%", 100 * share); }

void printOutput(const OutputVerdict& output) {
  const Comparison& comparison = output.comparison;
  fmt::print("  {} \"{}\"{}: largest error {:.3g} (allowed {:.3g}), peak {:.4g}\n",
             comparison.problem.empty() ? painted("ok  ", Colour::Green) : painted("FAIL", Colour::Red),
             printable(output.name), output.interpreted ? " against the float interpreter" : "",
             comparison.largestError, output.tolerance.absolute, comparison.peak);
  fmt::print("       mean error {:.3g}, cosine similarity {:.6f}{}\n", comparison.meanError, comparison.cosine,
             output.topAgreement ? ", top-1 agreement " + percentOf(*output.topAgreement) : "");
  if (!comparison.problem.empty()) fmt::print("       {}\n", comparison.problem);
}

void printCommonestMistakes(const Accuracy& accuracy) {
  constexpr size_t kShown = 10;
  const auto& [classes, counts] = accuracy.confusion;
  std::vector<std::tuple<int64_t, int64_t, int64_t>> mistakes;
  for (size_t label = 0; label < classes.size(); ++label) {
    for (size_t taken = 0; taken < classes.size(); ++taken) {
      if (label != taken && counts[label][taken] > 0)
        mistakes.emplace_back(-counts[label][taken], classes[label], classes[taken]);
    }
  }
  std::ranges::sort(mistakes);
  Table table("><<", {"times", "label", "taken for"});
  for (const auto& [count, label, taken] : std::span(mistakes).first(std::min(kShown, mistakes.size())))
    table.add({std::to_string(-count), printable(accuracy.names.of(label)), printable(accuracy.names.of(taken))});
  if (!mistakes.empty()) table.print("  ");
}

void printAccuracy(const Accuracy& accuracy) {
  constexpr size_t kWidestMatrix = 24;
  fmt::print("\naccuracy {} on {} samples{}\n", percentOf(accuracy.share), withCommas(accuracy.samples),
             accuracy.ofExpected ? fmt::format("; the expected outputs have {}", percentOf(*accuracy.ofExpected)) : "");
  const auto& [classes, counts] = accuracy.confusion;
  if (classes.size() > kWidestMatrix) return printCommonestMistakes(accuracy);
  std::vector<std::string> headings{"label \\ prediction"};
  for (const int64_t number : classes) headings.push_back(std::to_string(number));
  Table table("<" + std::string(classes.size(), '>'), headings);
  for (size_t row = 0; row < classes.size(); ++row) {
    const std::string name = accuracy.names.of(classes[row]);
    std::vector<std::string> cells{headings[row + 1] +
                                   (name == headings[row + 1] ? "" : " " + shortened(printable(name), 24))};
    for (const int64_t count : counts[row]) cells.push_back(count == 0 ? "." : std::to_string(count));
    table.add(cells);
  }
  table.print("  ");
}

void printLayers(const std::vector<LayerError>& layers, const std::optional<Drift>& drift) {
  Table table("<<>>>><", {"node", "operator", "largest error", "peak", "cosine", "saturated", ""});
  for (const LayerError& layer : layers) {
    table.add({shortened(printable(layer.node.name), 44), printable(layer.node.opType),
               fmt::format("{:.3g}", layer.largestError), fmt::format("{:.4g}", layer.peak),
               fmt::format("{:.6f}", layer.cosine), withCommas(layer.saturated),
               layer.drifts  ? "drifts"
               : layer.fused ? "fused"
                             : ""},
              layer.drifts  ? Colour::Red
              : layer.fused ? Colour::Faint
                            : Colour::Plain);
  }
  fmt::print("\n");
  table.print("  ");
  if (!drift) return fmt::print("No layer drifts.\n");
  fmt::print("The first layer that drifts is {}.\n{}\n", painted(ir::describe(drift->at.layer), Colour::Bold),
             drift->advice);
}

void printVerdict(const Verdict& verdict) {
  const RunResult& run = verdict.run;
  fmt::print("{}: {}{} {}\n", printable(verdict.name), costText(run),
             run.samples > 1 ? fmt::format(" (mean of {} samples)", run.samples) : "", placeText(run));
  std::ranges::for_each(verdict.outputs, printOutput);
  if (verdict.accuracy) printAccuracy(*verdict.accuracy);
  if (verdict.layers) {
    printLayers(*verdict.layers, verdict.drift);
  } else if (!verdict.passed()) {
    note("--layers finds the layer at which the error begins");
  }
}

}  // namespace

int execute(const ModelArguments& model, const VerifyArguments& arguments) {
  const auto tell = [&](const Verdict& verdict) {
    if (!model.json) printVerdict(verdict);
  };
  const Json report = verifyModel(model, arguments, printWarnings, tell);
  const bool passed = report.at("passed");
  if (model.json) {
    printJson(report);
  } else {
    fmt::print("{}\n", passed ? painted("PASS", Colour::Green) : painted("FAIL", Colour::Red));
  }
  return passed ? 0 : 1;
}

}  // namespace onnx2rv::driver
