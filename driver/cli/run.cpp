#include <fmt/ranges.h>

#include <algorithm>

#include "driver/cli/commands.h"
#include "driver/commands/run.h"
#include "driver/running/classes.h"
#include "support/text.h"

namespace onnx2rv::driver {
namespace {

template <class Item>
std::string firstFew(const std::vector<Item>& items) {
  constexpr size_t kShown = 12;
  return fmt::format("{}{}", fmt::join(std::span(items).first(std::min(items.size(), kShown)), " "),
                     items.size() > kShown ? " ..." : "");
}

std::vector<std::string> firstValuesOf(const ir::Tensor& values, int64_t count) {
  std::vector<std::string> texts;
  for (int64_t position = 0; position < std::min(values.count(), count); ++position) {
    texts.push_back(isFloat(values.type()) ? fmt::format("{:.6g}", values.real(position))
                                           : fmt::format("{}", wideOf(values.at(position), values.type())));
  }
  return texts;
}

void printTrace(const std::vector<NodeOutput>& trace) {
  Table table("<<<<", {"node", "operator", "shape", "first values"});
  for (const NodeOutput& output : trace) {
    const ir::Tensor& values = output.values.values;
    table.add({shortened(printable(output.node.name), 44), printable(output.node.opType), ir::toString(values.dims()),
               fmt::format("{}{}", fmt::join(firstValuesOf(values, kTracedValues), " "),
                           values.count() > kTracedValues ? " ..." : "")});
  }
  table.print();
}

void printRanking(const std::vector<std::vector<RankedClass>>& samples, const std::vector<std::string>& sampleNames) {
  Table table("<<>", {"sample", "class", "score"});
  for (size_t sample = 0; sample < samples.size(); ++sample) {
    std::string label = sampleNames.size() == samples.size() ? printable(sampleNames[sample]) : std::to_string(sample);
    for (const RankedClass& ranked : samples[sample])
      table.add({std::exchange(label, ""), printable(ranked.name), fmt::format("{:.4g}", ranked.score)});
  }
  table.print("  ");
}

void printSummary(const RunOutcome& outcome) {
  const Rankings& rankings = outcome.rankings;
  const backend::Manifest& manifest = outcome.manifest;
  const RunResult& result = outcome.result;
  if (!outcome.trace.empty()) printTrace(outcome.trace);
  for (size_t index = 0; index < result.outputs.size(); ++index) {
    const ir::Tensor& values = result.outputs[index].values;
    fmt::print("output {} \"{}\": {} {}\n", index, printable(manifest.outputs[index].name),
               nameOf(result.outputs[index].type), ir::toString(values.dims()));
    if (!rankings[index].empty()) printRanking(rankings[index], outcome.sampleNames);
    if (!rankings[index].empty() || values.count() == 0) continue;
    const auto [low, high] = std::ranges::minmax(values.reals());
    fmt::print("  values  {}\n  range   {:.6g} to {:.6g}\n", firstFew(firstValuesOf(values, 64)), low, high);
    const std::vector<int64_t> positions = bestClass(values, classCountOf(manifest.outputs[index]));
    if (!positions.empty()) fmt::print("  argmax  {}\n", firstFew(positions));
  }
  fmt::print("{}{}, {} on {} {}\n", costText(result),
             result.samples > 1 ? fmt::format(" (mean of {} samples)", result.samples) : "", manifest.precision,
             manifest.march, placeText(result));
}

}  // namespace

int execute(const ModelArguments& model, const RunArguments& arguments) {
  const RunOutcome outcome = runFiles(model, arguments, printWarnings);
  if (model.json) {
    printJson(jsonOf(outcome));
  } else {
    printSummary(outcome);
  }
  return 0;
}

}  // namespace onnx2rv::driver
