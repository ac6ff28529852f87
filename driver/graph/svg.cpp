#include <fmt/format.h>

#include <cmath>
#include <map>

#include "driver/graph/diagram.h"
#include "driver/graph/drawing.h"
#include "driver/graph/layout.h"
#include "driver/graph/text.h"
#include "support/algorithms.h"
#include "support/utf8.h"

namespace onnx2rv::driver {
namespace {

using Styler = std::function<NodeStyle(const frontend::GraphNode&)>;

// The font is monospaced, so that a text's width is known without the font at hand.
constexpr double kGlyphWidth = 0.61;
constexpr double kTitleSize = 12;
constexpr double kSmallSize = 10;
constexpr double kLineHeight = 13;
constexpr double kPadding = 9;
constexpr double kMargin = 14;
/// An edge carries its label on a stub of this length below its box.
constexpr double kStubLength = 15;
constexpr double kArrowLength = 6;
constexpr std::string_view kInk = "#1f2933";
constexpr std::string_view kLineColour = "#66727f";
constexpr std::string_view kFaintColour = "#8b96a1";

double widthOf(std::string_view text, double size) { return static_cast<double>(columnsOf(text)) * size * kGlyphWidth; }

std::string textAt(Point at, std::string_view text, std::string_view attributes) {
  return fmt::format("<text x=\"{:.1f}\" y=\"{:.1f}\" {}>{}</text>\n", at.x, at.y, attributes, escapeMarkup(text));
}

std::string rectangle(Point corner, double width, double height, std::string_view attributes) {
  return fmt::format("<rect x=\"{:.1f}\" y=\"{:.1f}\" width=\"{:.1f}\" height=\"{:.1f}\" {}/>\n", corner.x, corner.y,
                     width, height, attributes);
}

/// Markup whose top left corner is the origin.
struct Picture {
  std::string markup;
  double width = 0;
  double height = 0;

  std::string at(Point corner) const {
    return fmt::format("<g transform=\"translate({:.1f} {:.1f})\">\n{}</g>\n", corner.x, corner.y, markup);
  }
};

Picture pictureOf(const Diagram& diagram, const Styler& style);

/// A node's subgraphs side by side, each in a frame under its name.
Picture framesOf(const Vertex& vertex, const Styler& style) {
  Picture frames;
  for (const Diagram& subgraph : vertex.subgraphs) {
    const Picture inner = pictureOf(subgraph, style);
    const std::string name = subgraph.title();
    const double left = frames.width + (frames.markup.empty() ? 0 : kPadding);
    const double width = std::max(inner.width, widthOf(name, kSmallSize)) + 2 * kMargin;
    const double height = inner.height + kLineHeight + 2 * kMargin;
    frames.markup += rectangle({left, 0}, width, height, R"(rx="4" fill="#ffffff" stroke="#b8c1ca")");
    frames.markup += textAt({left + 6, kLineHeight}, name, R"(text-anchor="start" font-style="italic")");
    frames.markup += inner.at({left + (width - inner.width) / 2, kLineHeight + kMargin});
    frames.width = left + width;
    frames.height = std::max(frames.height, height);
  }
  return frames;
}

Picture boxOf(const Vertex& vertex, double leastWidth, const Styler& style) {
  const NodeStyle chosen = vertex.node != nullptr && style ? style(*vertex.node) : NodeStyle();
  std::vector<std::string> lines = vertex.details;
  if (!chosen.caption.empty()) lines.push_back(wellFormed(chosen.caption));
  const Picture frames = framesOf(vertex, style);
  double width = std::max(widthOf(vertex.title, kTitleSize), frames.width);
  for (const std::string& line : lines) width = std::max(width, widthOf(line, kSmallSize));
  width = std::max({width + 2 * kPadding, leastWidth, 64.0});
  const double heading = 24 + kLineHeight * static_cast<double>(lines.size());
  const double height = heading + (vertex.subgraphs.empty() ? 0 : frames.height + kPadding);

  std::string markup = chosen.id.empty() ? "<g>" : fmt::format("<g id=\"{}\">", escapeMarkup(chosen.id));
  markup += fmt::format("<title>{}</title>\n", escapeMarkup(vertex.tooltip));
  const bool dashed = vertex.faint || vertex.kind == Vertex::Kind::Outer;
  const std::string_view ink = vertex.blocked ? kBlockedColour : dashed ? kFaintColour : kInk;
  markup += rectangle(
      {}, width, height,
      fmt::format(R"(rx="{}" fill="{}" stroke="{}"{}{})", vertex.node != nullptr ? 4 : 12,
                  escapeMarkup(chosen.fill.empty() ? vertex.fill : chosen.fill),
                  vertex.blocked || dashed ? ink : kLineColour, vertex.blocked ? R"( stroke-width="2.5")" : "",
                  dashed ? R"( stroke-dasharray="4 3")" : ""));
  markup += textAt({width / 2, 16}, vertex.title,
                   fmt::format(R"(font-size="{}" font-weight="bold" fill="{}")", kTitleSize, ink));
  double baseline = 16;
  for (const std::string& line : lines) {
    baseline += kLineHeight;
    const bool isCaption = !chosen.caption.empty() && &line == &lines.back();
    markup += textAt({width / 2, baseline}, line,
                     fmt::format(R"(fill="{}"{})", ink, isCaption ? R"( font-weight="bold")" : ""));
  }
  if (!vertex.subgraphs.empty()) markup += frames.at({(width - frames.width) / 2, heading});
  return {markup + "</g>\n", width, height};
}

/// Straight down where two points are in line, and an S-curve where they are not.
std::string pathThrough(const std::vector<Point>& points) {
  std::string path = fmt::format("M{:.1f} {:.1f}", points[0].x, points[0].y);
  const auto inLine = [&](size_t index) { return index < points.size() && points[index].x == points[index - 1].x; };
  for (size_t index = 1; index < points.size(); ++index) {
    const auto [x, y] = points[index];
    if (!inLine(index)) {
      const Point& last = points[index - 1];
      path += fmt::format("C{0:.1f} {1:.1f} {2:.1f} {1:.1f} {2:.1f} {3:.1f}", last.x, (last.y + y) / 2, x, y);
    } else if (!inLine(index + 1)) {
      path += fmt::format("V{:.1f}", y);
    }
  }
  return path;
}

/// One graph; its subgraphs are pictures inside their nodes' boxes.
class Painter {
 public:
  Painter(const Diagram& diagram, const Styler& style) : diagram_(diagram), ports_(diagram.vertices.size()) {
    std::vector<LayoutArrow> arrows;
    for (const Edge& edge : diagram.edges) {
      ports_[edge.from][edge.port].label = edge.label;
      arrows.push_back({edge.from, edge.port, edge.to});
    }
    std::vector<LayoutBox> rooms;
    for (const Vertex& vertex : diagram.vertices) {
      std::map<size_t, Port>& ports = ports_[boxes_.size()];
      double labels = 0;
      for (auto& [index, port] : ports) {
        port.offset = labels;
        labels += widthOf(port.label, kSmallSize) + 2 * kPadding;
      }
      // One port lies on the axis, and its label may reach past the box. Several share the box's width.
      const bool several = ports.size() > 1;
      const Picture& box = boxes_.emplace_back(boxOf(vertex, several ? labels : 0, style));
      for (auto& [index, port] : ports) port.offset += several ? kPadding - labels / 2 : 0;
      rooms.push_back({box.width / 2, std::max(box.width / 2, several ? 0 : labels - kPadding),
                       box.height + (ports.empty() ? 0 : kStubLength)});
    }
    layout_ = layOut(rooms, arrows);
  }

  Picture paint() const {
    std::string markup = edges();
    for (size_t vertex = 0; vertex < boxes_.size(); ++vertex) {
      const auto [x, y] = layout_.boxes[vertex];
      const Picture& box = boxes_[vertex];
      markup += box.at({x - box.width / 2, y});
      for (const auto& [index, port] : ports_[vertex]) {
        if (!port.label.empty())
          markup += textAt({x + port.offset + 4, y + box.height + 12}, port.label, R"(text-anchor="start")");
      }
    }
    return {markup, layout_.width, layout_.height};
  }

 private:
  struct Port {
    std::string label;
    /// The distance from the box's axis.
    double offset = 0;
  };

  /// The edges into a box end side by side, in the order in which they arrive.
  std::string edges() const {
    std::vector<std::vector<std::vector<Point>>> arriving(boxes_.size());
    for (size_t index = 0; index < diagram_.edges.size(); ++index) {
      const Edge& edge = diagram_.edges[index];
      const Point& source = layout_.boxes[edge.from];
      const double x = source.x + ports_[edge.from].at(edge.port).offset;
      std::vector<Point> way{{x, source.y + boxes_[edge.from].height}, {x, layout_.rowBottoms[edge.from]}};
      way.insert(way.end(), layout_.lanes[index].begin(), layout_.lanes[index].end());
      arriving[edge.to].push_back(std::move(way));
    }
    std::string markup;
    for (size_t vertex = 0; vertex < boxes_.size(); ++vertex) {
      std::vector<std::vector<Point>>& ways = arriving[vertex];
      std::ranges::stable_sort(ways, {}, [](const std::vector<Point>& way) { return way.back().x; });
      const auto [axis, top] = layout_.boxes[vertex];
      const double reach = boxes_[vertex].width / 2 - 12;
      const double middle = (static_cast<double>(ways.size()) - 1) / 2;
      const double step = std::min(16.0, reach / std::max(middle, 1.0));
      // An edge that comes straight down stays straight, if the others have room beside it.
      const auto straight = std::ranges::find(ways, axis, [](const std::vector<Point>& way) { return way.back().x; });
      auto centre = static_cast<double>(straight - ways.begin());
      if (straight == ways.end() || (std::abs(centre - middle) + middle) * step > reach) centre = middle;
      for (size_t index = 0; index < ways.size(); ++index) {
        const double x = axis + (static_cast<double>(index) - centre) * step;
        ways[index].push_back({x, top - kArrowLength});
        markup += fmt::format(R"(<path d="{}" fill="none" stroke="{}"/>)", pathThrough(ways[index]), kLineColour);
        markup += fmt::format("<path d=\"M{0:.1f} {1:.1f}l-3.5 -{2}h7z\" fill=\"{3}\"/>\n", x, top, kArrowLength,
                              kLineColour);
      }
    }
    return markup;
  }

  const Diagram& diagram_;
  std::vector<std::map<size_t, Port>> ports_;
  std::vector<Picture> boxes_;
  Layout layout_;
};

Picture pictureOf(const Diagram& diagram, const Styler& style) { return Painter(diagram, style).paint(); }

}  // namespace

std::string graphSvg(const frontend::Model& model, const Styler& style, const frontend::Survey& survey) {
  const Picture picture = pictureOf(diagramOf(model, survey), style);
  const double width = std::ceil(picture.width + 2 * kMargin);
  const double height = std::ceil(picture.height + 2 * kMargin);
  return fmt::format(
      R"(<svg xmlns="http://www.w3.org/2000/svg" width="{0}" height="{1}" viewBox="0 0 {0} {1}" font-size="{2}" )"
      R"(font-family="DejaVu Sans Mono, Menlo, Consolas, monospace" text-anchor="middle" fill="#3e4c59">)"
      "\n{3}{4}</svg>\n",
      width, height, kSmallSize, rectangle({}, width, height, R"(fill="#ffffff")"), picture.at({kMargin, kMargin}));
}

std::string escapeMarkup(std::string_view text) {
  std::string escaped;
  for (const char character : wellFormed(text)) {
    if (contains(std::string_view("&<>\"'"), character)) {
      escaped += fmt::format("&#{};", static_cast<int>(character));
    } else {
      escaped += character;
    }
  }
  return escaped;
}

}  // namespace onnx2rv::driver
