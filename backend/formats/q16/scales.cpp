#include <algorithm>
#include <cmath>

#include "backend/formats/q16/contractions.h"
#include "backend/formats/q16/fixed.h"
#include "ir/weights.h"
#include "support/error.h"

namespace onnx2rv::backend::q16 {

int weightFraction(const ir::Contraction& contraction, int most) {
  double largest = 0x1p-40;
  for (const double sum : sumsOfMagnitudes(contraction)) {
    if (!(sum < 0x1p27)) fail("the weights are too large for Q16.16, or not finite; use --precision fixed");
    largest = std::max(largest, sum);
  }
  // Rounding may add half a unit to each weight.
  return std::min(most, std::ilogb((0x1p31 - static_cast<double>(contraction.reductionSize()) / 2 - 1) / largest));
}

bool spansManyScales(const ir::Tensor& reals) {
  // Below the first, one scale errs by a millionth of the inputs at most. Below the second lie dead channels' weights.
  constexpr double kLeastLarge = 8;
  constexpr double kNegligible = 0x1p-24;
  constexpr double kWidestRatio = 0x1p12;
  double largest = 0;
  for (int64_t index = 0; index < reals.count(); ++index) largest = std::max(largest, std::abs(reals.real(index)));
  if (largest < kLeastLarge) return false;
  int64_t small = 0;
  int64_t large = 0;
  for (int64_t index = 0; index < reals.count(); ++index) {
    const double size = std::abs(reals.real(index));
    if (size >= kNegligible) ++(size * kWidestRatio < largest ? small : large);
  }
  return 4 * small >= large;
}

std::vector<double> biasesOf(const ir::Contraction& contraction) {
  return contraction.bias ? contraction.bias.constant().reals() : std::vector<double>(contraction.outputs());
}

int biasFraction(const std::vector<double>& biases, int bits) {
  double largest = 0x1p-40;
  for (const double bias : biases) largest = std::max(largest, std::abs(bias));
  return bits - 1 - std::ilogb(largest);
}

int32_t boundOf(double bound) {
  return static_cast<int32_t>(std::clamp<double>(std::round(std::ldexp(bound, kTensorFraction)), INT32_MIN, INT32_MAX));
}

}  // namespace onnx2rv::backend::q16
