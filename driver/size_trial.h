// Whether a model fits a board with some options, found by compiling it.
#pragma once

#include <string>

#include "driver/pipeline.h"

namespace onnx2rv::driver {

struct BoardFit {
  enum class Verdict : uint8_t {
    Fits,
    TooLarge,
    /// The model was not compiled, because the weights or the inputs alone are too large. The footprint is theirs.
    RuledOut,
    Refused,
  };

  Precision precision;
  Verdict verdict;
  backend::Footprint footprint{};
  /// What was given up to fit, or why the model was refused.
  std::string remark{};
  std::optional<backend::TimeEstimate> estimate{};
  /// This much of the footprint's RAM only buys speed.
  int64_t spentRamBytes = 0;

  int64_t neededRamBytes() const { return footprint.ramBytes - spentRamBytes; }
};

class SizeTrial {
 public:
  /// The model is optimised and not yet quantised. Integers without calibration data get made-up samples.
  SizeTrial(frontend::ImportedModel model, CompileOptions options);

  BoardFit tryOn(const Board& board);
  bool madeUpCalibration() const { return madeUp_; }

 private:
  void quantizeOnce();

  frontend::ImportedModel model_;
  CompileOptions options_;
  backend::Footprint least_;
  bool isQuantized_ = false;
  bool madeUp_ = false;
  std::string refusal_;
};

}  // namespace onnx2rv::driver
