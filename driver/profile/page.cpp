#include "driver/profile/page.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <map>
#include <set>

#include "driver/graph/drawing.h"
#include "driver/profile/arena_chart.h"
#include "driver/profile/columns.h"
#include "driver/profile/page_style.h"
#include "support/os/terminal.h"
#include "support/text.h"

namespace onnx2rv::driver {
namespace {

std::string textOf(std::string_view name) { return escapeMarkup(printable(name)); }

/// The colour runs from pale yellow at 0 to orange-red at 1, and is light enough for dark text all the way.
std::string heatColour(double heat) {
  const auto between = [&](double cold, double hot) { return std::lround(std::lerp(cold, hot, heat)); };
  return fmt::format("#{:02x}{:02x}{:02x}", between(255, 250), between(246, 122), between(222, 66));
}

std::string barCell(double length) {
  return fmt::format(R"(<td class="bar"><i style="width:{:.1f}%"></i></td>)", 100 * length);
}

/// The operators, the first node's name, and all the names for a pointer that rests on it.
std::string nameCell(const std::vector<ir::Origin>& nodes, const std::string& link) {
  std::string label =
      fmt::format("<b>{}</b> <small>{}</small>", escapeMarkup(operatorsOf(nodes)), textOf(nodes[0].name));
  if (!link.empty()) label = fmt::format(R"(<a href="#{}">{}</a>)", link, label);
  return fmt::format(R"(<td class="name" title="{}">{}</td>)", escapeMarkup(describe(nodes)), label);
}

class PageWriter {
 public:
  explicit PageWriter(const PageContents& contents)
      : contents_(contents), profile_(contents.profile), order_(profile_.slowestFirst()) {
    for (size_t row = 0; row < profile_.rows.size(); ++row) {
      for (const ir::Origin& node : profile_.rows[row].nodes) rowsOfNode_[{node.opType, node.name}].insert(row);
    }
  }

  std::string page() {
    // First, because the table links to it.
    const std::string picture = graph();
    return fmt::format(R"(<!DOCTYPE html>
<html lang="en"><head><meta charset="utf-8"><meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'">
<title>Profile of {}</title><style>{}</style></head>
<body>{}<main><div>{}{}{}</div>{}</main></body></html>
)",
                       textOf(contents_.title), kPageStyle, header(), costs(), arena(), errors(), picture);
  }

 private:
  /// Those of the node, and of the nodes in its bodies or in the function that it calls.
  std::set<size_t> rowsOf(const frontend::GraphNode& outer) const {
    std::set<size_t> rows;
    std::set<const frontend::Graph*> seen;
    std::vector<const frontend::GraphNode*> pending{&outer};
    const auto enter = [&](const frontend::Graph& body) {
      if (!seen.insert(&body).second) return;
      for (const frontend::GraphNode& inner : body.nodes) pending.push_back(&inner);
    };
    while (!pending.empty()) {
      const frontend::GraphNode& node = *pending.back();
      pending.pop_back();
      if (const auto own = rowsOfNode_.find({node.opType, node.name}); own != rowsOfNode_.end())
        rows.insert(own->second.begin(), own->second.end());
      for (const frontend::Attribute& attribute : node.attributes) {
        if (const auto* body = std::get_if<std::shared_ptr<const frontend::Graph>>(&attribute.value)) enter(**body);
      }
      for (const frontend::LocalFunction& function : contents_.model.functions) {
        if (function.name == node.opType && function.domain == node.domain) enter(function.body);
      }
    }
    return rows;
  }

  double besideSlowest(double share) const {
    const double slowest = order_.empty() ? 0 : profile_.rows[order_[0]].share;
    return slowest > 0 ? std::min(share / slowest, 1.0) : 0;
  }

  NodeStyle styleOf(const std::set<size_t>& rows, const std::string& id) const {
    if (rows.empty()) return {"#e9ecf0", "", id};
    double share = 0;
    for (const size_t row : rows) share += profile_.rows[row].share;
    const std::string where =
        rows.size() == 1 ? fmt::format("layer {}", *rows.begin() + 1) : fmt::format("{} layers", rows.size());
    return {heatColour(besideSlowest(share)), fmt::format("{}: {}", where, shareText(share, profile_)), id};
  }

  std::string header() const {
    const backend::Manifest& manifest = profile_.manifest;
    const RunResult& whole = profile_.whole;
    std::string text = fmt::format("<h1>{}</h1><p>{} on {} for {}; run {}{}</p>\n", textOf(contents_.title),
                                   manifest.precision, manifest.march, textOf(manifest.board), textOf(contents_.place),
                                   whole.samples > 1 ? fmt::format("; the mean of {} samples", whole.samples) : "");
    for (const std::string& warning : whole.warnings)
      text += fmt::format(R"(<p class="warning">Warning: {}</p>)", escapeMarkup(warning));
    text += "<dl>";
    const auto addTile = [&](std::string_view label, const std::string& value) {
      if (value != "0") text += fmt::format("<div><dt>{}</dt><dd>{}</dd></div>", label, value);
    };
    addTile("Instructions", withCommas(static_cast<int64_t>(whole.instructions)));
    if (whole.isTraced()) addTile("Estimated cycles", withCommas(whole.estimate.cycles));
    if (const std::optional<double> milliseconds = whole.estimate.milliseconds())
      addTile("Milliseconds, modelled", fmt::format("{:.3f}", *milliseconds));
    if (whole.timing) {
      addTile("Cycles", withCommas(static_cast<int64_t>(whole.timing->cycles)));
      addTile("Milliseconds", fmt::format("{:.3f}", whole.timing->milliseconds()));
    }
    addTile("Multiply-accumulates", withCommas(std::llround(profile_.total.multiplyAccumulates)));
    addTile("Arena, bytes", withCommas(manifest.arenaBytes));
    addTile("Weights, bytes", withCommas(manifest.weightBytes));
    addTile("Code, bytes", withCommas(manifest.codeBytes.value_or(0)));
    return text + "</dl>\n";
  }

  std::string costs() const {
    const std::vector<ProfileColumn> columns = profileColumns(profile_);
    const auto figuresOf = [&](const ProfileRow& row) {
      std::string cells;
      for (const ProfileColumn& column : columns) cells += "<td>" + column.text(row) + "</td>";
      return cells;
    };
    std::string text = R"(<section id="costs"><h2>Cost of each layer</h2>)";
    if (!order_.empty()) {
      const ProfileRow& slowest = profile_.rows[order_[0]];
      text += fmt::format(R"(<p>The slowest is <b class="slowest">layer {}, {}</b>, with {} of the {}.</p>)",
                          order_[0] + 1, escapeMarkup(operatorsOf(slowest.nodes)), shareText(slowest.share, profile_),
                          measureOf(profile_));
    }
    text += R"(<div class="scroll"><table><thead><tr><th></th><th class="name">layer</th><th>share</th><th></th>)";
    for (const ProfileColumn& column : columns) text += "<th>" + column.heading + "</th>";
    text += "</tr></thead><tbody>\n";
    for (size_t index = 0; index < profile_.rows.size(); ++index) {
      const ProfileRow& row = profile_.rows[index];
      const std::string name = row.nodes.empty()
                                   ? fmt::format(R"(<td class="name"><small>{}</small></td>)", nameOfRest(profile_))
                                   : nameCell(row.nodes, linkOfRow_.contains(index) ? linkOfRow_.at(index) : "");
      text += fmt::format("<tr{}><td class=\"number\">{}</td>{}<td>{}</td>{}{}</tr>\n",
                          !order_.empty() && index == order_[0] ? R"( class="slowest")" : "",
                          row.nodes.empty() ? "" : std::to_string(index + 1), name, shareText(row.share, profile_),
                          barCell(besideSlowest(row.share)), figuresOf(row));
    }
    return text + R"(</tbody><tfoot><tr><td></td><td class="name">total</td><td></td><td></td>)" +
           figuresOf(profile_.total) + "</tr></tfoot></table></div></section>\n";
  }

  std::string arena() const {
    if (contents_.program.layers.empty()) return "";
    return R"(<section id="arena"><h2>The arena over time</h2><p>Each buffer at its offset, over the layers that )"
           R"(need it. <i class="key port"></i>input or output<i class="key tensor"></i>tensor)"
           R"(<i class="key scratch"></i>scratch</p>)" +
           arenaChart(contents_.program, profile_) + "</section>\n";
  }

  std::string errorRow(const LayerError& error) const {
    constexpr double kDecades = 7;
    const auto rows = rowsOfNode_.find({error.node.opType, error.node.name});
    const double length = error.relativeError < 1 ? std::max(1 + std::log10(error.relativeError) / kDecades, 0.0) : 1;
    return fmt::format(
        "<tr{}><td class=\"number\">{}</td>{}<td>{:.1e}</td>{}<td>{:.3g}</td><td>{:.4g}</td><td>{:.6f}</td>"
        "<td>{}</td></tr>\n",
        error.drifts ? R"( class="drifts")" : "",
        rows == rowsOfNode_.end() ? "" : std::to_string(*rows->second.begin() + 1),
        nameCell(error.layer.empty() ? std::vector{error.node} : error.layer, ""), error.relativeError, barCell(length),
        error.largestError, error.peak, error.cosine, withCommas(error.saturated));
  }

  std::string errors() const {
    std::string text = R"(<section id="errors"><h2>Error of each layer</h2>)";
    if (!contents_.errorNote.empty())
      text += fmt::format(R"(<p class="warning">{}</p>)", escapeMarkup(contents_.errorNote));
    if (contents_.errors.empty()) return text + "</section>\n";
    text +=
        "<p>In QEMU, against the float interpreter. The bars are logarithmic, from 1e-7 to 1.</p>"
        R"(<div class="scroll"><table><thead><tr><th></th><th class="name">layer</th><th>relative error</th>)"
        "<th></th><th>largest error</th><th>peak</th><th>cosine</th><th>saturated</th></tr></thead><tbody>\n";
    for (const LayerError& error : contents_.errors) {
      if (!error.fused || error.drifts) text += errorRow(error);
    }
    return text + "</tbody></table></div></section>\n";
  }

  std::string graph() {
    int count = 0;
    const auto style = [&](const frontend::GraphNode& node) {
      const std::string id = fmt::format("node-{}", count++);
      const std::set<size_t> rows = rowsOf(node);
      for (const size_t row : rows) linkOfRow_.try_emplace(row, id);
      return styleOf(rows, id);
    };
    return R"(<section id="graph"><h2>Graph</h2><p>Redder is slower; grey has no layer.</p><div class="scroll">)" +
           graphSvg(contents_.model, style, contents_.survey) + "</div></section>\n";
  }

  const PageContents& contents_;
  const Profile& profile_;
  std::vector<size_t> order_;
  /// The nodes are keyed by operator and name.
  std::map<std::pair<std::string, std::string>, std::set<size_t>> rowsOfNode_;
  /// The id of the row's first node in the graph.
  std::map<size_t, std::string> linkOfRow_;
};

}  // namespace

std::string profilePage(const PageContents& contents) { return PageWriter(contents).page(); }

}  // namespace onnx2rv::driver
