// There are two accounts of the inputs. In the plain one they are all of one size, and a small weight matters little.
// In the other the weights are ordinary ones whose rows and columns have been rescaled, and a small weight meets a
// large input.
#include "backend/formats/fixed/balancing.h"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "backend/formats/float_fields.h"

namespace onnx2rv::backend::fixed {
namespace {

/// These hold a binary exponent for each row or for each column.
using Levels = std::vector<double>;

constexpr double kNothing = kZeroExponent;

Clusters clustersOf(const Magnitudes& weights) {
  std::vector<int64_t> leaders(weights.columns);
  std::iota(leaders.begin(), leaders.end(), 0);
  const auto leaderOf = [&](int64_t column) {
    while (leaders[column] != column) column = leaders[column] = leaders[leaders[column]];
    return column;
  };
  std::vector<int64_t> firstColumns(weights.rows, -1);
  for (int64_t row = 0; row < weights.rows; ++row) {
    weights.forEachIn(row, [&](int64_t column, int /*exponent*/) {
      if (firstColumns[row] < 0) firstColumns[row] = column;
      leaders[leaderOf(column)] = leaderOf(firstColumns[row]);
    });
  }

  // Rows and columns of zeros go with the first cluster.
  Clusters clusters{.count = 0};
  std::vector<int64_t> numbers(weights.columns, -1);
  for (const int64_t column : firstColumns) {
    if (column >= 0 && numbers[leaderOf(column)] < 0) numbers[leaderOf(column)] = clusters.count++;
    clusters.ofRows.push_back(column < 0 ? 0 : numbers[leaderOf(column)]);
  }
  for (int64_t column = 0; column < weights.columns; ++column)
    clusters.ofColumns.push_back(std::max<int64_t>(numbers[leaderOf(column)], 0));
  clusters.count = std::max<int64_t>(clusters.count, 1);
  return clusters;
}

class Balancer {
 public:
  explicit Balancer(const Magnitudes& weights) : weights_(weights), clusters_(clustersOf(weights)) {}

  std::optional<Balance> balance() const {
    // A sum has about 20 good bits. A row that loses some in the plain account is small beside the others there.
    constexpr double kNegligibleLoss = 4;
    constexpr double kBearableLoss = 8;
    constexpr double kBearableInPlainAccount = 16;
    const Levels cautious = cautiousLevels();
    const Levels fitted = fittedLevels();
    const double loss = explains(fitted) ? bitsLost(cautious, fitted) : 0;
    if (loss <= kNegligibleLoss) return balanceFor(cautious);
    if (bitsLost(fitted, Levels(weights_.columns, 0)) <= kBearableInPlainAccount) return balanceFor(fitted);
    if (loss <= kBearableLoss) return balanceFor(cautious);
    return std::nullopt;
  }

 private:
  /// Returns the exponent of the row's largest weight, once the columns' levels are taken out.
  double topOf(int64_t row, const Levels& levels) const {
    double top = kNothing;
    weights_.forEachIn(row, [&](int64_t column, int exponent) { top = std::max(top, exponent - levels[column]); });
    return top;
  }

  /// Gives each column the most that it counts in any row. In the plain account, that can do no harm.
  Levels cautiousLevels() const {
    const Levels none(weights_.columns, 0);
    Levels levels(weights_.columns, kNothing);
    for (int64_t row = 0; row < weights_.rows; ++row) {
      const double top = topOf(row, none);
      weights_.forEachIn(
          row, [&](int64_t column, int exponent) { levels[column] = std::max(levels[column], exponent - top); });
    }
    return levels;
  }

  /// Fits each exponent with its row's level plus its column's, by least squares. A full matrix takes one round.
  Levels fittedLevels() const {
    constexpr int kMostRounds = 500;
    constexpr double kSettled = 0.02;
    Levels levels(weights_.columns, 0);
    for (int round = 0; round < kMostRounds; ++round) {
      Levels sums(weights_.columns);
      std::vector<double> counts(weights_.columns);
      for (int64_t row = 0; row < weights_.rows; ++row) {
        double sum = 0;
        double count = 0;
        weights_.forEachIn(row, [&](int64_t column, int exponent) {
          sum += exponent - levels[column];
          ++count;
        });
        const double level = sum / std::max(count, 1.0);
        weights_.forEachIn(row, [&](int64_t column, int exponent) {
          sums[column] += exponent - level;
          ++counts[column];
        });
      }
      double change = 0;
      for (int64_t column = 0; column < weights_.columns; ++column) {
        const double level = counts[column] > 0 ? sums[column] / counts[column] : kNothing;
        if (counts[column] > 0) change = std::max(change, std::abs(level - levels[column]));
        levels[column] = level;
      }
      if (change < kSettled) break;
    }
    return levels;
  }

  /// Whether the levels leave ordinary weights. What weight decay has left of dead channels is not of that kind.
  bool explains(const Levels& levels) const {
    constexpr double kOrdinarySpread = 12;
    int64_t all = 0;
    int64_t faint = 0;
    for (int64_t row = 0; row < weights_.rows; ++row) {
      const double top = topOf(row, levels);
      weights_.forEachIn(row, [&](int64_t column, int exponent) {
        ++all;
        if (exponent - levels[column] < top - kOrdinarySpread) ++faint;
      });
    }
    return faint <= 1 + all / 100;
  }

  /// Returns what the worst row loses with `levels`, if the inputs are really of the sizes that suit `account`.
  double bitsLost(const Levels& levels, const Levels& account) const {
    Levels largestInputs(clusters_.count, kNothing);
    for (int64_t column = 0; column < weights_.columns; ++column) {
      double& largest = largestInputs[clusters_.ofColumns[column]];
      if (levels[column] > kNothing) largest = std::max(largest, levels[column] - account[column]);
    }
    double worst = 0;
    for (int64_t row = 0; row < weights_.rows; ++row) {
      const double top = topOf(row, levels);
      if (top > kNothing) worst = std::max(worst, largestInputs[clusters_.ofRows[row]] + top - topOf(row, account));
    }
    return worst;
  }

  Balance balanceFor(const Levels& levels) const {
    // Columns within this many bits of the largest count as ordinary, so that most layers need no table.
    constexpr double kOrdinaryBits = 3;
    Levels largest(clusters_.count, kNothing);
    for (int64_t column = 0; column < weights_.columns; ++column) {
      double& ofCluster = largest[clusters_.ofColumns[column]];
      ofCluster = std::max(ofCluster, levels[column]);
    }
    Balance balance{{}, clusters_};
    for (int64_t column = 0; column < weights_.columns; ++column) {
      const double level = levels[column] - largest[clusters_.ofColumns[column]] + kOrdinaryBits;
      balance.exponents.push_back(static_cast<int>(std::clamp(std::round(level), kNothing, 0.0)));
    }
    return balance;
  }

  const Magnitudes& weights_;
  Clusters clusters_;
};

}  // namespace

std::optional<Balance> balanceColumns(const Magnitudes& weights) { return Balancer(weights).balance(); }

}  // namespace onnx2rv::backend::fixed
