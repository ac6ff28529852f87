#include "driver/profile/columns.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <cmath>

#include "support/os/terminal.h"
#include "support/text.h"

namespace onnx2rv::driver {
namespace {

std::string wholeText(double number) { return withCommas(std::llround(number)); }

}  // namespace

std::vector<ProfileColumn> profileColumns(const Profile& profile) {
  const ProfileRow& total = profile.total;
  std::vector<ProfileColumn> columns;
  const auto addCost = [&](const std::string& heading, double Cost::*figure) {
    if (total.cost.*figure > 0)
      columns.push_back({heading, [figure](const ProfileRow& row) { return wholeText(row.cost.*figure); }});
  };
  addCost("instructions", &Cost::instructions);
  addCost("est. cycles", &Cost::estimatedCycles);
  addCost("stalls", &Cost::stalls);
  if (total.cost.estimatedCycles > 0 && profile.whole.estimate.clockHertz) {
    columns.push_back({"est. ms", [&profile](const ProfileRow& row) {
                         return fmt::format("{:.3f}", *profile.whole.estimate.millisecondsOf(row.cost.estimatedCycles));
                       }});
  }
  addCost("cycles", &Cost::cycles);
  if (total.cost.cycles > 0) {
    columns.push_back(
        {"ms", [&profile](const ProfileRow& row) { return fmt::format("{:.3f}", profile.millisecondsOf(row.cost)); }});
  }
  if (total.multiplyAccumulates > 0) {
    columns.push_back({"MACs", [](const ProfileRow& row) {
                         return row.multiplyAccumulates > 0 ? wholeText(row.multiplyAccumulates) : "";
                       }});
  }
  if (total.multiplyAccumulates > 0 && profile.isMeasured()) {
    const bool inCycles = total.cost.cycles > 0;
    columns.push_back({inCycles ? "cycles/MAC" : "instr./MAC", [inCycles](const ProfileRow& row) {
                         const double cost = inCycles ? row.cost.cycles : row.cost.instructions;
                         return row.multiplyAccumulates > 0 ? fmt::format("{:.2f}", cost / row.multiplyAccumulates)
                                                            : "";
                       }});
  }
  if (std::ranges::any_of(profile.rows, [](const ProfileRow& row) { return row.runs != 1; })) {
    columns.push_back(
        {"turns", [](const ProfileRow& row) { return row.nodes.empty() ? "" : fmt::format("{:.6g}", row.runs); }});
  }
  columns.push_back(
      {"arithmetic", [](const ProfileRow& row) { return fmt::format("{}", fmt::join(row.arithmetic, "+")); }});
  return columns;
}

std::string shareText(double share, const Profile& profile) {
  return profile.isMeasured() ? fmt::format("{:.1f}%", 100 * share) : "unknown";
}

std::string_view measureOf(const Profile& profile) {
  const Cost& cost = profile.total.cost;
  return cost.cycles > 0 ? "cycles" : cost.estimatedCycles > 0 ? "estimated cycles" : "instructions";
}

std::string_view nameOfRest(const Profile& profile) {
  return profile.manifest.harts > 1 ? "(entry, exit and sharing among harts)" : "(entry and exit)";
}

std::string operatorsOf(const std::vector<ir::Origin>& nodes) {
  std::string text;
  for (const ir::Origin& node : nodes) text += (text.empty() ? "" : " + ") + printable(node.opType);
  return text;
}

}  // namespace onnx2rv::driver
