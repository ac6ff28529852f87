#include <fmt/format.h>
#include <unistd.h>

#include <cmath>

#include "driver/commands/cost.h"
#include "driver/commands/shared.h"
#include "driver/data/data_sets.h"
#include "driver/profile/columns.h"
#include "driver/profile/page.h"
#include "driver/profile/stand_ins.h"
#include "sim/elf.h"

namespace onnx2rv::driver {
namespace {

/// The first data set beside the model, if there is one that can be read. Its shapes go into `options`.
std::vector<Feed> feedsBeside(const std::filesystem::path& path, const frontend::Model& model,
                              CompileOptions& options) {
  try {
    const std::vector<DataSet> sets = dataSetsIn(path.has_parent_path() ? path.parent_path() : ".");
    if (sets.empty()) return {};
    std::vector<Feed> feeds = readInputs(sets[0], model);
    std::erase_if(feeds, [&](const Feed& feed) { return options.import.constants.contains(feed.input); });
    for (const Feed& feed : feeds) options.import.dataShapes.emplace(feed.input, feed.data.dims());
    return feeds;
  } catch (const UserError& error) {
    note("the test data is left aside: {}", error.what());
    return {};
  }
}

/// The data that was found if it suits the compiled model, or else made-up values.
std::vector<Feed> suitableFeeds(std::vector<Feed> found, const sim::Manifest& manifest) {
  if (!found.empty()) {
    try {
      samplesFor(manifest, found);
      note("there is no --input, so the data is {}{}", printable(found[0].source),
           found.size() > 1 ? " and its set" : "");
      return found;
    } catch (const UserError& error) {
      note("the test data is left aside: {}", error.what());
    }
  }
  std::vector<Feed> feeds = standInsFor(manifest);
  if (!feeds.empty()) {
    note("there is no --input, so the data is made up; loops, branches and errors may differ on real data");
  }
  return feeds;
}

/// Converters give some nodes names of hundreds of letters, which only a file or a pipe gets whole.
std::string labelOf(const ProfileRow& row, const Profile& profile) {
  constexpr size_t kLongestName = 40;
  if (row.nodes.empty()) return std::string(nameOfRest(profile));
  if (isatty(STDOUT_FILENO) == 0) return describe(row.nodes);
  return fmt::format("{} \"{}\"", operatorsOf(row.nodes), shortened(printable(row.nodes[0].name), kLongestName));
}

void printProfile(const Profile& profile) {
  constexpr double kLongestBar = 10;
  const std::vector<size_t> order = profile.slowestFirst();
  const double slowest = order.empty() ? 0 : profile.rows[order[0]].share;
  const std::vector<ProfileColumn> columns = profileColumns(profile);
  std::vector<std::string> headings{""};
  for (const ProfileColumn& column : columns) headings.push_back(column.heading);
  headings.insert(headings.end(), {"share", "", "layer"});
  Table table(std::string(columns.size() + 2, '>') + "<<", headings);
  const auto add = [&](const ProfileRow& row, size_t index, const std::string& label, Colour colour) {
    std::vector<std::string> cells{row.nodes.empty() ? "" : std::to_string(index + 1)};
    for (const ProfileColumn& column : columns) cells.push_back(column.text(row));
    const auto bar = row.nodes.empty() || slowest == 0 ? 0 : std::lround(kLongestBar * row.share / slowest);
    cells.insert(cells.end(), {shareText(row.share, profile), std::string(bar, '#'), label});
    table.add(std::move(cells), colour);
  };
  for (size_t index = 0; index < profile.rows.size(); ++index) {
    const ProfileRow& row = profile.rows[index];
    add(row, index, labelOf(row, profile), !order.empty() && index == order[0] ? Colour::Yellow : Colour::Plain);
  }
  add(profile.total, 0, "total", Colour::Bold);
  table.print();

  const RunResult& whole = profile.whole;
  fmt::print("\nwhole run: {}{}, {} on {} {}\n", costText(whole),
             whole.samples > 1 ? fmt::format(" (mean of {} samples)", whole.samples) : "", profile.manifest.precision,
             profile.manifest.march, placeText(whole));
  if (order.empty()) return;
  fmt::print("slowest: layer {}, with {} of the {}: {}\n", order[0] + 1, shareText(slowest, profile),
             measureOf(profile), describe(profile.rows[order[0]].nodes));
}

/// The errors take builds of their own, which no board holds. A page without them is still worth having.
void addErrors(PageContents& page, const CompileOptions& options, const Compilation& compilation,
               const std::vector<Feed>& feeds, TargetOptions target) {
  target.port.clear();
  try {
    page.errors = compareLayers(page.model, options, compilation, feeds, target);
    if (const std::optional<Drift> drift = firstDrift(page.errors, options, compilation.manifest))
      page.errorNote = fmt::format("The first to drift is {}. {}", ir::describe({drift->at.node}), drift->advice);
  } catch (const UserError& error) {
    page.errorNote = fmt::format("The errors could not be measured: {}", error.what());
    note("the page lacks the layers' errors: {}", error.what());
  }
}

void writePage(const PageContents& page, const std::filesystem::path& path) {
  const sim::TemporaryFolder folder;
  sim::writeFile(folder / "page.html", profilePage(page));
  sim::publishFile(folder / "page.html", path);
}

/// With its folder, because so many are called model.onnx.
std::string titleOf(const std::filesystem::path& model) {
  return (model.parent_path().filename() / model.filename()).string();
}

Json figuresOf(const ProfileRow& row, const Profile& profile) {
  const auto figure = [&](double Cost::*member) {
    return profile.total.cost.*member > 0 ? Json(std::llround(row.cost.*member)) : Json();
  };
  const bool hasRatio = row.multiplyAccumulates > 0 && row.cost.instructions > 0;
  return {{"instructions", figure(&Cost::instructions)},
          {"estimated_cycles", figure(&Cost::estimatedCycles)},
          {"cycles", figure(&Cost::cycles)},
          {"milliseconds", profile.whole.timing ? Json(profile.millisecondsOf(row.cost)) : Json()},
          {"share", profile.isMeasured() ? Json(row.share) : Json()},
          {"macs", std::llround(row.multiplyAccumulates)},
          {"instructions_per_mac", hasRatio ? Json(row.cost.instructions / row.multiplyAccumulates) : Json()},
          {"turns", row.turns},
          {"arena_bytes_in_use", row.arenaBytes}};
}

Json jsonOf(const Profile& profile, const backend::Program& program) {
  const sim::Manifest& manifest = profile.manifest;
  const std::vector<size_t> order = profile.slowestFirst();
  Json json{{"status", profile.whole.status},
            {"samples", profile.whole.samples},
            {"march", manifest.march},
            {"precision", manifest.precision},
            {"board", manifest.board},
            {"warnings", profile.whole.warnings},
            {"macs", std::llround(profile.total.multiplyAccumulates)},
            {"arena_bytes", manifest.arenaBytes}};
  json.update(costJson(profile.whole));
  json["slowest"] = order.empty() ? Json() : Json(order[0]);
  json["layers"] = Json::array();
  for (const ProfileRow& row : profile.rows) {
    Json layer{{"name", row.nodes.empty() ? std::string(nameOfRest(profile)) : row.nodes[0].name},
               {"nodes", Json::array()}};
    for (const ir::Origin& node : row.nodes) layer["nodes"].push_back({{"name", node.name}, {"op_type", node.opType}});
    layer.update(figuresOf(row, profile));
    json["layers"].push_back(std::move(layer));
  }
  json["buffers"] = Json::array();
  for (const backend::ArenaBuffer& buffer : program.buffers) {
    json["buffers"].push_back({{"offset", buffer.offset},
                               {"bytes", buffer.bytes},
                               {"first_step", buffer.firstLayer},
                               {"last_step", buffer.lastLayer},
                               {"scratch", buffer.isScratch},
                               {"ports", buffer.ports}});
  }
  json["layer_of_step"] = profile.rowOfLayer;
  return json;
}

}  // namespace

int profileCommand(const ModelArguments& model, const ProfileArguments& arguments) {
  const std::filesystem::path path = modelIn(model.path);
  require(!sim::isElf(path), "{} is compiled already, and has lost its nodes' names; give the .onnx file",
          path.string());
  const frontend::Model source = readModel(path, model);
  CompileOptions options = optionsFor(source, model);
  std::vector<Feed> feeds = arguments.inputs.empty() ? feedsBeside(path, source, options)
                                                     : readFeeds(arguments.inputs, source, options, "--input");
  const Compilation compilation = compileModel(source, path, options);
  if (arguments.inputs.empty()) feeds = suitableFeeds(std::move(feeds), compilation.manifest);

  const Profile profile = measureProfile(compilation, feeds, arguments.target);
  printWarnings(profile.whole);
  if (options.harts > 1) {
    note("each layer's cost is the work of all {} harts, done on one", options.harts);
  }
  if (!arguments.html.empty()) {
    PageContents page{titleOf(path),       source,  surveyModel(source, options.import),
                      compilation.program, profile, placeText(profile.whole)};
    addErrors(page, options, compilation, feeds, arguments.target);
    writePage(page, arguments.html);
  }
  model.json ? printJson(jsonOf(profile, compilation.program)) : printProfile(profile);
  return 0;
}

}  // namespace onnx2rv::driver
