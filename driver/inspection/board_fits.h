// Which boards a model fits, in which precision: found by compiling it for each.
#pragma once

#include <string>
#include <vector>

#include "driver/size_trial.h"

namespace onnx2rv::driver {

struct BoardFits {
  struct Row {
    Board board;
    /// There is a cell for each precision, and every row has the same precisions.
    std::vector<BoardFit> fits{};
  };

  std::vector<Row> rows;
  /// Whether the integers were calibrated on made-up data.
  bool madeUpCalibration = false;
  /// What there was to measure the code and the firmware with.
  backend::ToolChoice tools{};
  /// These say why a precision in the table cannot serve the model, even where it fits.
  std::vector<std::string> limits{};
};

/// Tries every built-in chip, or the board in `options`. It tries every precision, unless the options or the model
/// settle one.
BoardFits findBoardFits(const frontend::Model& source, const frontend::ImportedModel& optimized,
                        const CompileOptions& options, bool everyChip);

}  // namespace onnx2rv::driver
