#include "backend/formats/requantization.h"

#include <algorithm>
#include <cmath>

namespace onnx2rv::backend {
namespace {

/// No output has more than 16 bits, so this many steps beyond the largest sum, an offset clamps every one of them.
constexpr double kBeyondAnyOutput = 0x1p17;

int32_t multiplierWord(double multiplier, int shift, int raise) {
  return static_cast<int32_t>(std::min(std::round(std::ldexp(multiplier, 32 + shift - raise)), double{INT32_MAX}));
}

/// One output channel: steps = sum * multiplier + offset.
struct ChannelFormula {
  double multiplier;
  double offset;
  double largestSum;
  /// This counts steps of the output.
  double largestResidual;

  /// Returns as much of the offset as can start the sum, in its units.
  double wholeBias() const {
    const double bias = multiplier > 0 ? std::round(offset / multiplier) : 0;
    return std::abs(bias) < 0x1p30 ? bias : 0;
  }

  /// `mulh` divides by at least 2 and the shift by 2 again. And the upper word is coarser than the sum, so what the
  /// offset has beyond whole units of the sum would be lost, unless it is only the rounding of a float32.
  bool needsRaise() const {
    const double rest = offset - wholeBias() * multiplier;
    const bool losesRest = std::abs(rest) > 0x1p-14 + 0x1p-21 * std::abs(offset) && multiplier > 0x1p-14;
    return multiplier >= 0.25 || losesRest;
  }

  /// The multiplier of scales that are powers of two has few bits: those of a factor that the weights had in common.
  bool hasTies() const {
    constexpr int kFewBits = 12;
    if (multiplier == 0) return false;
    const double mantissa = std::ldexp(multiplier, kFewBits - std::ilogb(multiplier));
    return mantissa == std::round(mantissa);
  }

  /// Returns the scaling for a sum that is taken as it is.
  ChannelScaling unraised(double zero) const {
    const double bias = wholeBias();
    const double rest = std::clamp(offset - bias * multiplier, -0x1p26, 0x1p26);
    const double addend = (multiplier > 0 ? rest : std::nearbyint(rest)) + zero + 0.5;
    const int shift =
        std::min(multiplier > 0 ? -2 - std::ilogb(multiplier) : 31, 28 - std::ilogb(std::abs(addend) + 1));
    return {.bias = std::llround(bias),
            .multiplier = multiplierWord(multiplier, shift, 0),
            .addend = static_cast<int32_t>(std::lround(std::ldexp(addend, shift))),
            .shift = shift};
  }

  double addendFor(double zero) const {
    const double reach = largestSum * multiplier + largestResidual + kBeyondAnyOutput;
    return std::clamp(offset, -reach, reach) + zero + 0.5;
  }

  /// Returns as many fraction bits as the largest sum leaves room for.
  int mostShift(double zero) const {
    return 28 - std::ilogb(largestSum * multiplier + largestResidual + std::abs(addendFor(zero)) + 1);
  }

  /// Returns the scaling for a sum that is shifted up first. The whole offset is then in the addend.
  ChannelScaling raised(double zero, bool tiesDown, int shift) const {
    const double addend = addendFor(zero);
    const int raise = multiplier > 0 ? std::max(shift + std::ilogb(multiplier) + 2, 0) : 0;
    const double units = std::ldexp(addend, shift);
    return {.raise = raise,
            .multiplier = multiplierWord(multiplier, shift, raise),
            .addend = static_cast<int32_t>(tiesDown ? std::ceil(units) - 1 : std::round(units)),
            .shift = shift};
  }
};

}  // namespace

Requantization planRequantization(const ir::Quantization& quantization, std::span<const double> largestSums,
                                  bool hasResidual) {
  std::vector<ChannelFormula> formulas;
  formulas.reserve(largestSums.size());
  for (size_t output = 0; output < largestSums.size(); ++output)
    formulas.push_back({quantization.multipliers[output], quantization.offsets[output], largestSums[output],
                        UINT8_MAX * std::abs(quantization.residualMultiplier)});
  Requantization plan{.breaksTies = std::ranges::any_of(formulas, &ChannelFormula::hasTies)};
  plan.raises = hasResidual || plan.breaksTies || std::ranges::any_of(formulas, &ChannelFormula::needsRaise);
  const double zero = plan.breaksTies ? 0 : static_cast<double>(quantization.outputZero);
  if (!hasResidual) {
    for (const ChannelFormula& formula : formulas)
      plan.channels.push_back(plan.raises ? formula.raised(zero, plan.breaksTies, formula.mostShift(zero))
                                          : formula.unraised(zero));
    return plan;
  }
  int shift = INT32_MAX;
  for (const ChannelFormula& formula : formulas) shift = std::min(shift, formula.mostShift(zero));
  plan.residualMultiplier = static_cast<int32_t>(std::lround(std::ldexp(quantization.residualMultiplier, shift)));
  for (const ChannelFormula& formula : formulas) {
    ChannelScaling& scaling = plan.channels.emplace_back(formula.raised(zero, plan.breaksTies, shift));
    scaling.addend -= static_cast<int32_t>(quantization.residualZero * plan.residualMultiplier);
  }
  return plan;
}

}  // namespace onnx2rv::backend
