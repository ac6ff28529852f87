#include "driver/profile/arena_chart.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <bit>

#include "driver/graph/drawing.h"
#include "support/os/terminal.h"
#include "support/text.h"

namespace onnx2rv::driver {
namespace {

constexpr double kPlotLeft = 62;
constexpr double kPlotTop = 10;
constexpr double kPlotWidth = 800;
constexpr double kPlotHeight = 220;

class ArenaChart {
 public:
  ArenaChart(const backend::Program& program, const Profile& profile) : program_(program), profile_(profile) {}

  std::string svg() const {
    std::string text = fmt::format(R"(<svg class="arena" viewBox="0 0 {} {}" role="img" aria-label="The arena">)",
                                   kPlotLeft + kPlotWidth + 8, kPlotTop + kPlotHeight + 24);
    text += offsetAxis() + layerAxis();
    for (const backend::ArenaBuffer& buffer : program_.buffers) text += rectangleOf(buffer);
    return text + "</svg>\n";
  }

 private:
  double xOf(size_t layer) const {
    return kPlotLeft + kPlotWidth * static_cast<double>(layer) / static_cast<double>(program_.layers.size());
  }
  double yOf(int64_t offset) const {
    return kPlotTop + kPlotHeight * (1 - static_cast<double>(offset) / static_cast<double>(program_.memoryBytes()));
  }

  std::string offsetAxis() const {
    constexpr int64_t kKibibyte = 1024;
    const auto spacing = static_cast<int64_t>(std::bit_ceil(static_cast<uint64_t>(program_.memoryBytes()) / 6));
    std::string text;
    for (int64_t offset = 0; offset <= program_.memoryBytes(); offset += spacing) {
      text +=
          fmt::format(R"(<path d="M{0} {1:.1f}h{2}"/><text x="{3}" y="{1:.1f}" dy="4" text-anchor="end">{4}</text>)",
                      kPlotLeft, yOf(offset), kPlotWidth, kPlotLeft - 6,
                      spacing >= kKibibyte ? withCommas(offset / kKibibyte) + " KiB" : withCommas(offset) + " B");
    }
    return text;
  }

  /// The numbers of the table's rows, wherever one has room.
  std::string layerAxis() const {
    constexpr double kLabelWidth = 24;
    std::string text;
    double freeFrom = 0;
    for (size_t layer = 0; layer < program_.layers.size(); ++layer) {
      const double middle = (xOf(layer) + xOf(layer + 1)) / 2;
      if (middle < freeFrom) continue;
      freeFrom = middle + kLabelWidth;
      text += fmt::format(R"(<text x="{:.1f}" y="{}" text-anchor="middle">{}</text>)", middle,
                          kPlotTop + kPlotHeight + 17, profile_.rowOfLayer[layer] + 1);
    }
    return text;
  }

  std::string rectangleOf(const backend::ArenaBuffer& buffer) const {
    const std::string writer = describe(program_.layers[buffer.firstLayer].origins);
    const bool isPort = !buffer.ports.empty();
    const std::string what = isPort ? printable(fmt::format("{}", fmt::join(buffer.ports, ", ")))
                                    : (buffer.isScratch ? "scratch of " : "from ") + writer;
    const std::string_view kind = buffer.isScratch ? "scratch" : "tensor";
    const double top = yOf(buffer.offset + buffer.bytes);
    return fmt::format(R"(<rect class="{}" x="{:.2f}" y="{:.2f}" width="{:.2f}" height="{:.2f}">)"
                       "<title>{} bytes at offset {}: {}</title></rect>\n",
                       isPort ? "port" : kind, xOf(buffer.firstLayer), top,
                       xOf(buffer.lastLayer + 1) - xOf(buffer.firstLayer), std::max(yOf(buffer.offset) - top, 0.5),
                       withCommas(buffer.bytes), withCommas(buffer.offset), escapeMarkup(what));
  }

  const backend::Program& program_;
  const Profile& profile_;
};

}  // namespace

std::string arenaChart(const backend::Program& program, const Profile& profile) {
  return ArenaChart(program, profile).svg();
}

}  // namespace onnx2rv::driver
