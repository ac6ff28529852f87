#include <fmt/format.h>
#include <fmt/ranges.h>

#include "sim/flashing/flasher.h"
#include "support/error.h"

namespace onnx2rv::sim {
namespace {

using Flashers = std::vector<std::unique_ptr<Flasher>>;

/// Returns the flashers in order of preference.
Flashers usualFlashers(const Board& board, const std::string& port) {
  Flashers flashers;
  for (const FlashTool& tool : board.chip->flashTools) flashers.push_back(toolFlasher(tool, port));
  if (!board.chip->uf2Drive.empty()) flashers.push_back(driveFlasher(board, {}));
  return flashers;
}

Flashers flashersNamed(const std::string& via, const Board& board, const std::string& port) {
  Flashers named;
  const std::string place = via.substr(via.find(':') + 1);
  if (via.starts_with("gdb:")) named.push_back(gdbFlasher(place));
  if (via.starts_with("drive:") && !place.empty()) named.push_back(driveFlasher(board, place));
  std::vector<std::string> choices;
  for (std::unique_ptr<Flasher>& flasher : usualFlashers(board, port)) {
    choices.push_back(flasher->name());
    if (flasher->name() == via) named.push_back(std::move(flasher));
  }
  if (!named.empty()) return named;
  if (board.chip->uf2Family) choices.emplace_back("drive:FOLDER");
  choices.emplace_back("gdb:ENDPOINT");
  throw UsageError(fmt::format("--via {}: for {} it can be {}", via, board.name, fmt::join(choices, ", ")));
}

}  // namespace

std::unique_ptr<Flasher> chooseFlasher(const Board& board, const std::string& via, const std::string& port,
                                       bool orFirst) {
  Flashers flashers = via.empty() ? usualFlashers(board, port) : flashersNamed(via, board, port);
  require(!flashers.empty(), "the description of {} names no flashing tool; add one, or use --via gdb:ENDPOINT",
          board.name);
  std::vector<std::string> obstacles;
  for (std::unique_ptr<Flasher>& flasher : flashers) {
    const std::optional<std::string> obstacle = flasher->obstacle();
    if (!obstacle) return std::move(flasher);
    obstacles.push_back(*obstacle);
  }
  if (orFirst) return std::move(flashers.front());
  require(obstacles.size() > 1, "{}", obstacles.front());
  fail("{} can be flashed in any of these ways, but none is ready:\n  {}", board.name, fmt::join(obstacles, "\n  "));
}

}  // namespace onnx2rv::sim
