// Which boards a model fits, in which precision: found by compiling it for each.
#pragma once

#include <string>
#include <vector>

#include "driver/pipeline.h"

namespace onnx2rv::driver {

struct BoardFit {
  enum class Verdict : uint8_t {
    Fits,
    TooLarge,
    /// Not compiled, because the weights or the inputs alone are too large. The footprint is theirs.
    RuledOut,
    Refused,
  };

  std::string precision;
  Verdict verdict;
  Footprint footprint{};
  /// What was given up to fit, or why the model was refused.
  std::string remark{};
};

struct BoardFits {
  struct Row {
    Board board;
    /// One for each precision, the same in every row.
    std::vector<BoardFit> fits{};
  };

  std::vector<Row> rows;
  /// Whether int8 was calibrated on made-up data.
  bool madeUpCalibration = false;
  /// What there was to measure the code and the firmware with.
  ToolChoice tools{};
};

/// On every built-in chip, or on the board in `options`; in every precision, unless they or the model settle one.
BoardFits findBoardFits(const frontend::Model& model, const CompileOptions& options, bool everyChip);

}  // namespace onnx2rv::driver
