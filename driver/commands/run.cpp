#include <fmt/format.h>
#include <fmt/ranges.h>

#include <set>

#include "driver/commands/cost.h"
#include "driver/commands/shared.h"
#include "driver/data/classes.h"
#include "driver/layers/dump.h"
#include "driver/workshop/workshop.h"
#include "frontend/files/npy.h"
#include "frontend/files/tensor_file.h"
#include "frontend/files/tensor_proto.h"
#include "sim/elf.h"

namespace onnx2rv::driver {
namespace {

struct Outcome {
  sim::Manifest manifest;
  RunResult result;
  std::vector<NodeOutput> trace{};
  /// Of the first input that came from a folder.
  std::vector<std::string> sampleNames{};
};

std::vector<std::string> sampleNamesIn(const std::vector<Feed>& feeds) {
  const auto most = std::ranges::max_element(feeds, {}, [](const Feed& feed) { return feed.sampleNames.size(); });
  return most == feeds.end() ? std::vector<std::string>() : most->sampleNames;
}

Outcome runElf(const ModelArguments& model, const RunArguments& arguments) {
  if (arguments.trace || !arguments.dumpFolder.empty())
    throw UsageError("--trace and --dump need the model, because an ELF keeps no layer's output");
  noteIgnoredOptions(model);
  sim::Manifest manifest = sim::readManifest(model.path);
  const std::vector<Feed> feeds = readFeeds(arguments.inputs, manifest, model.options, "--input");
  return {std::move(manifest), runFirmware(model.path, feeds, arguments.target), {}, sampleNamesIn(feeds)};
}

Outcome runModel(const ModelArguments& model, const RunArguments& arguments) {
  const frontend::Model source = readModel(model.path, model);
  CompileOptions options = optionsFor(source, model);
  const std::vector<Feed> feeds = readFeeds(arguments.inputs, source, options, "--input");
  const Compilation compilation = compileModel(source, model.path, options);
  const Workshop workshop(compilation);
  Outcome outcome{workshop.manifest(), runFirmware(workshop.buildFirmware(), feeds, arguments.target)};
  outcome.sampleNames = sampleNamesIn(feeds);
  if (!arguments.dumpFolder.empty())
    dumpTensors(probeNodes(source, options, compilation, feeds, arguments.target), source, arguments.dumpFolder);
  if (arguments.trace) outcome.trace = probeNodes(source, options, compilation, feeds, arguments.target, 1);
  return outcome;
}

void writeOutputs(const Outcome& outcome, const RunArguments& arguments) {
  const sim::TemporaryFolder folder;
  std::vector<std::filesystem::path> files;
  const auto write = [&](const std::string& number, const std::string& contents) {
    sim::writeFile(files.emplace_back(folder / fmt::format("output_{}.{}", number, arguments.outputFormat)), contents);
  };
  const bool protobuf = arguments.outputFormat == "pb";
  const std::vector<sim::TensorDescription>& slots = outcome.manifest.outputs;
  // Files are numbered as the graph's outputs are, where a sequence counts once.
  for (size_t first = 0, end = 0, number = 0; first < slots.size(); first = end, ++number) {
    const std::string& sequence = slots[first].sequence;
    for (++end; end < slots.size() && !sequence.empty() && slots[end].sequence == sequence;) ++end;
    const auto tensors = std::span(outcome.result.outputs).subspan(first, end - first);
    if (sequence.empty()) {
      write(std::to_string(number),
            protobuf ? serializeTensorProto(slots[first].name, tensors[0]) : serializeNpy(tensors[0]));
    } else if (protobuf) {
      write(std::to_string(number), serializeSequenceProto(sequence, tensors));
    } else {
      for (size_t item = 0; item < tensors.size(); ++item)
        write(fmt::format("{}_{}", number, item), serializeNpy(tensors[item]));
    }
  }
  sim::publishFiles(files, arguments.outputFolder);
}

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

constexpr int64_t kTracedValues = 6;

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

struct RankedClass {
  int64_t number;
  std::string name;
  double score;
};
/// By output and by sample, the best first; empty for an output that is not ranked.
using Rankings = std::vector<std::vector<std::vector<RankedClass>>>;

/// Ranks the first output that holds scores.
Rankings rankClasses(const Outcome& outcome, const RunArguments& arguments) {
  const std::vector<sim::TensorDescription>& slots = outcome.manifest.outputs;
  Rankings rankings(slots.size());
  if (arguments.top == 0 && arguments.classes.empty()) return rankings;
  const auto slot = std::ranges::find_if(slots, classCountOf);
  require(slot != slots.end(), "--top and --classes need an output that is a list of scores, and this model has none");
  const int64_t classes = classCountOf(*slot);
  const ClassNames names(arguments.classes);
  names.requireCount(classes);
  const ir::Tensor& scores = outcome.result.outputs[slot - slots.begin()].values;
  auto& samples = rankings[slot - slots.begin()];
  for (const std::vector<int64_t>& best : bestClasses(scores, classes, std::max<int64_t>(arguments.top, 1))) {
    const int64_t first = classes * std::ssize(samples);
    samples.emplace_back();
    for (const int64_t number : best) {
      const double score = scores.real(first + number);
      const bool quantized = slot->scale && isInteger(scores.type());
      samples.back().push_back({number, names.of(number),
                                quantized ? (score - static_cast<double>(slot->zeroPoint)) * *slot->scale : score});
    }
  }
  return rankings;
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

void printSummary(const Outcome& outcome, const Rankings& rankings) {
  const sim::Manifest& manifest = outcome.manifest;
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

Json jsonOf(const Outcome& outcome, const Rankings& rankings) {
  Json json = runJson(outcome.manifest, outcome.result);
  for (size_t index = 0; index < rankings.size(); ++index) {
    for (const std::vector<RankedClass>& sample : rankings[index]) {
      Json& list = json["outputs"][index]["top"].emplace_back();
      for (const RankedClass& ranked : sample)
        list.push_back({{"class", ranked.number}, {"name", ranked.name}, {"score", ranked.score}});
    }
  }
  for (const NodeOutput& output : outcome.trace) {
    std::vector<double> first = output.values.values.reals();
    first.resize(std::min<size_t>(first.size(), kTracedValues));
    json["trace"].push_back({{"node", output.node.name},
                             {"operator", output.node.opType},
                             {"tensor", output.tensor},
                             {"shape", output.values.values.dims()},
                             {"first_values", first}});
  }
  return json;
}

}  // namespace

int runCommand(const ModelArguments& model, const RunArguments& arguments) {
  const Outcome outcome = sim::isElf(model.path) ? runElf(model, arguments) : runModel(model, arguments);
  printWarnings(outcome.result);
  if (!arguments.outputFolder.empty()) writeOutputs(outcome, arguments);
  const Rankings rankings = rankClasses(outcome, arguments);
  model.json ? printJson(jsonOf(outcome, rankings)) : printSummary(outcome, rankings);
  return 0;
}

}  // namespace onnx2rv::driver
