// The integers by which a quantised layer turns an output channel's exact sum into a step:
//
//   (mulh((sum + bias) << raise, multiplier) + addend) >> shift
//
// The addend holds the half that makes the shift round to nearest, so the result is rounded once.
#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "ir/function.h"

namespace onnx2rv::backend {

struct ChannelScaling {
  /// The bias is in units of the sum.
  int64_t bias = 0;
  int32_t raise = 0;
  int32_t multiplier = 0;
  int32_t addend = 0;
  int32_t shift = 0;
};

struct Requantization {
  /// Whether any channel shifts its sums up first, which costs an instruction for each output.
  bool raises = false;
  /// Whether a sum can fall exactly between two steps. The addend then rounds such a tie down and lacks the zero point:
  /// the kernel adds the lowest bit of the shifted sum before it shifts, and the zero point afterwards.
  bool breaksTies = false;
  std::vector<ChannelScaling> channels{};
  /// A residual is multiplied by this and added before the shift, which is then the same for all the channels.
  int32_t residualMultiplier = 0;
};

/// `largestSums` bounds the magnitude of each output channel's sum.
Requantization planRequantization(const ir::Quantization& quantization, std::span<const double> largestSums,
                                  bool hasResidual);

}  // namespace onnx2rv::backend
