#include "driver/commands/profile.h"
#include "driver/cli/commands.h"
#include "driver/profile/columns.h"
#include "support/text.h"

namespace onnx2rv::driver {
namespace {

/// Converters give some nodes names of hundreds of letters, which only a file or a pipe gets whole.
std::string labelOf(const ProfileRow& row, const Profile& profile) {
  constexpr size_t kLongestName = 40;
  if (row.nodes.empty()) return std::string(nameOfRest(profile));
  if (!isTerminal(stdout)) return describe(row.nodes);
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

}  // namespace

int execute(const ModelArguments& model, const ProfileArguments& arguments) {
  const ProfileReport report = profileModel(model, arguments, printWarnings);
  if (model.json) {
    printJson(report.json);
  } else {
    printProfile(report.profile);
  }
  return 0;
}

}  // namespace onnx2rv::driver
