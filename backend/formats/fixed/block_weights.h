// The weights of a contraction as int32 mantissas, scaled so that no sum of upper words needs a test for overflow.
#pragma once

#include "backend/formats/fixed/block_nests.h"

namespace onnx2rv::backend::fixed {

/// weight = mantissa * 2^(its input channel's exponent + its output's exponent)
struct BlockWeights {
  /// They have the weights' own shape.
  ir::Value mantissas;
  /// These are [sets, input channels] and [sets, outputs].
  ir::Value channelExponents;
  ir::Value outputExponents;
  /// The magnitudes of an output's mantissas sum to under 2^(31 + excessBits).
  int excessBits = 0;
  /// The inputs of a group have this many exponents. With several, two tables like those above say whose is whose.
  int64_t clusters = 1;
  ir::Value channelClusters{};
  ir::Value outputClusters{};
};

/// With `fillsWords` each output's largest weight takes all 31 bits, and the sums may wrap. Returns nothing for weights
/// that are not finite, or that cannot be balanced.
std::optional<BlockWeights> scaleConstantWeights(const ir::Contraction& contraction, bool fillsWords);

/// Appends the nests that do the same for float32 weights that the run computes.
BlockWeights scaleComputedWeights(Rewriting& rewriting, const ir::Contraction& contraction);

/// Returns the float times 2^-exponent, rounded towards zero. That must fit an int32.
ir::Expr toMantissa(const FloatFields& x, const ir::Expr& exponent);

}  // namespace onnx2rv::backend::fixed
