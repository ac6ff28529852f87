#include "backend/formats/fixed/balancing.h"

#include <algorithm>
#include <cmath>

#include "backend/formats/fixed/float_fields.h"

namespace onnx2rv::backend::fixed {
namespace {

/// There is one for each column, and it is zero for a column of zeros.
using Scales = std::vector<double>;

Scales reciprocalsOf(Scales scales) {
  for (double& scale : scales) scale = scale > 0 ? 1 / scale : 0;
  return scales;
}

/// Fills `shares` with the row's weighted entries, as fractions of the largest.
void sharesOfRow(const Magnitudes& weights, int64_t row, const Scales& factors, std::vector<double>& shares) {
  for (int64_t column = 0; column < weights.columns; ++column) shares[column] = weights.at(row, column) * factors[column];
  const double largest = std::ranges::max(shares);
  const double factor = largest > 0 ? 1 / largest : 0;
  for (double& share : shares) share *= factor;
}

/// Gives each column the most that it counts in any row. Where all inputs are of one size, that can do no harm.
Scales cautiousScales(const Magnitudes& weights) {
  const Scales ones(weights.columns, 1);
  Scales scales(weights.columns);
  std::vector<double> shares(weights.columns);
  for (int64_t row = 0; row < weights.rows; ++row) {
    sharesOfRow(weights, row, ones, shares);
    for (int64_t column = 0; column < weights.columns; ++column) scales[column] = std::max(scales[column], shares[column]);
  }
  return scales;
}

/// Sinkhorn's iteration makes the sums of all rows equal, and those of all columns.
Scales equilibrated(const Magnitudes& weights, Scales scales) {
  constexpr int kMostRounds = 40;
  constexpr double kCloseEnough = 2;
  for (int round = 0; round < kMostRounds; ++round) {
    const Scales factors = reciprocalsOf(scales);
    std::vector<double> sums(weights.columns);
    for (int64_t row = 0; row < weights.rows; ++row) {
      double total = 0;
      for (int64_t column = 0; column < weights.columns; ++column) total += weights.at(row, column) * factors[column];
      const double factor = total > 0 ? 1 / total : 0;
      for (int64_t column = 0; column < weights.columns; ++column)
        sums[column] += weights.at(row, column) * factors[column] * factor;
    }
    const double largest = std::ranges::max(sums);
    const auto isLevel = [&](double sum) { return sum == 0 || sum * kCloseEnough >= largest; };
    if (std::ranges::all_of(sums, isLevel)) break;
    for (int64_t column = 0; column < weights.columns; ++column) scales[column] *= sums[column] / largest;
  }
  return scales;
}

/// The cautious scales fail where a huge column has small or missing entries. The others fail where rows that are only
/// noise claim a column for themselves. So the others must bring weights back to life, and drown no column.
bool isImprovement(const Magnitudes& weights, const Scales& before, const Scales& after) {
  constexpr double kLeastSignificant = 0x1p-4;
  constexpr double kMostFaint = 0x1p-7;
  constexpr double kMostDrowned = 0x1p-12;
  const std::array factors{reciprocalsOf(before), reciprocalsOf(after)};
  std::vector<double> old(weights.columns);
  std::vector<double> shares(weights.columns);
  std::vector<int64_t> significant(weights.columns);
  std::vector<int64_t> drowned(weights.columns);
  int64_t revived = 0;
  for (int64_t row = 0; row < weights.rows; ++row) {
    sharesOfRow(weights, row, factors[0], old);
    sharesOfRow(weights, row, factors[1], shares);
    for (int64_t column = 0; column < weights.columns; ++column) {
      if (old[column] < kMostFaint && shares[column] >= kLeastSignificant) ++revived;
      if (old[column] >= kLeastSignificant) ++significant[column];
      if (old[column] >= kLeastSignificant && shares[column] < kMostDrowned) ++drowned[column];
    }
  }
  for (int64_t column = 0; column < weights.columns; ++column) {
    if (drowned[column] > 1 && 4 * drowned[column] > significant[column]) return false;
  }
  return revived > 0;
}

}  // namespace

std::vector<int> balanceColumns(const Magnitudes& weights) {
  Scales scales = cautiousScales(weights);
  if (Scales other = equilibrated(weights, scales); other != scales && isImprovement(weights, scales, other))
    scales = std::move(other);

  // Columns within this many bits of the largest count as ordinary, so that most layers need no table.
  constexpr int kOrdinaryBits = 3;
  const double largest = std::ranges::max(scales);
  std::vector<int> exponents;
  exponents.reserve(scales.size());
  for (const double scale : scales)
    exponents.push_back(scale > 0 ? std::clamp(std::ilogb(scale / largest) + kOrdinaryBits, kZeroExponent, 0) : kZeroExponent);
  return exponents;
}

}  // namespace onnx2rv::backend::fixed
