#include "driver/inspection/board_fits.h"

#include <algorithm>
#include <map>
#include <utility>

#include "driver/calibration.h"
#include "driver/pipeline.h"
#include "support/os/terminal.h"

namespace onnx2rv::driver {
namespace {

std::vector<Precision> precisionsFor(const ir::Function& function, const CompileOptions& options) {
  if (const std::optional<ir::DataType> integers = integersOf(function)) return {{options.precision.floats, integers}};
  if (options.precision.floats != nullptr || options.precision.integers) return {options.precision};
  return allPrecisions();
}

}  // namespace

BoardFits findBoardFits(const frontend::Model& source, const frontend::ImportedModel& optimized,
                        const CompileOptions& options, bool everyChip) {
  BoardFits table{.rows = {}, .tools = options.tools};
  for (Board& board : everyChip ? builtInBoards() : std::vector{findBoard(options.board)}) {
    if (board.chip || !everyChip) table.rows.push_back({std::move(board)});
  }
  std::ranges::stable_sort(table.rows, {},
                           [](const BoardFits::Row& row) { return row.board.chip ? row.board.chip->ram.bytes : 0; });
  const std::vector<Precision> precisions = precisionsFor(optimized.function, options);
  ProgressBar progress("compiling for each board", std::ssize(precisions) * std::ssize(table.rows), options.listener);
  for (const Precision& precision : precisions) {
    CompileOptions inColumn = options;
    inColumn.precision = precision;
    // A model with a Fourier transform is imported anew for each form of it. Any other has one trial for all boards.
    std::map<frontend::SignalFormat, SizeTrial> trials;
    for (auto& [board, fits] : table.rows) {
      const auto format =
          optimized.usesSignalFormat ? signalFormatFor(board, inColumn) : frontend::SignalFormat::Floats;
      if (!trials.contains(format))
        trials.try_emplace(format, optimized.usesSignalFormat ? importAndOptimize(source, inColumn, board) : optimized,
                           inColumn);
      SizeTrial& trial = trials.at(format);
      fits.push_back(trial.tryOn(board));
      table.madeUpCalibration = table.madeUpCalibration || trial.madeUpCalibration();
      progress.advance();
    }
    if (precision.floats != nullptr && precision.floats != options.precision.floats)
      std::ranges::copy(precision.floats->warningsFor(optimized.function), std::back_inserter(table.limits));
  }
  return table;
}

}  // namespace onnx2rv::driver
