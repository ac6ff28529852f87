// Each thing is tried alone on a few samples, and the sum of those errors predicts that of any choice. The search is
// greedy on that prediction. A run of all the samples has the last word, and corrects the prediction for the next
// round.
#include "ir/quantization/widening.h"

#include <algorithm>
#include <cmath>
#include <map>
#include <numeric>

#include "support/algorithms.h"
#include "support/os/terminal.h"

namespace onnx2rv::ir {
namespace {

class Widener {
 public:
  Widener(const std::vector<LevelCosts>& things, const Judge& judge, const WideningTrials& trials)
      : things_(things), judge_(judge), trials_(trials), allSamples_(judge.samples()), levels_(things.size()) {
    std::iota(allSamples_.begin(), allSamples_.end(), 0);
  }

  Widened run(double maxError, const Listener& listener) {
    for (;;) {
      const PartErrors errors = trials_.together(levels_);
      const std::vector<double> shares = sharesOf(errors, allSamples_);
      const auto worst = std::ranges::max_element(shares);
      if (worst == shares.end()) return {levels_};
      const auto part = static_cast<size_t>(worst - shares.begin());
      if (*worst <= maxError || isWidest()) return {levels_, *worst, part};
      if (fewSamples_.empty()) tryEachAlone(errors[part], part, listener);
      aim(shares, maxError);

      const Levels failed = levels_;
      while (excessOf(levels_) > 0 && takeBestStep()) {
      }
      takeBackNeedlessSteps(failed);
      // The few samples have not shown the error, which may come only as the state builds up.
      if (levels_ == failed) widenAll();
    }
  }

 private:
  bool canWiden(size_t thing) const { return levels_[thing] + 1 < things_[thing].size(); }
  bool isWidest() const {
    return std::ranges::equal(levels_, things_,
                              [](size_t level, const LevelCosts& costs) { return level + 1 == costs.size(); });
  }

  void widenAll() {
    for (size_t thing = 0; thing < things_.size(); ++thing) levels_[thing] += canWiden(thing) ? 1 : 0;
  }

  std::vector<double> sharesOf(const PartErrors& errors, std::span<const size_t> samples) const {
    std::vector<double> shares;
    for (size_t part = 0; part < judge_.parts(); ++part) shares.push_back(judge_.shareOf(part, errors[part], samples));
    return shares;
  }

  /// The few samples run from the best to the worst, and have the one with the largest error among them.
  void tryEachAlone(const std::vector<double>& errors, size_t part, const Listener& listener) {
    constexpr double kMostWork = 1e10;
    const double affordable = kMostWork / (trials_.sampleWork * static_cast<double>(things_.size()));
    const size_t count = std::min(static_cast<size_t>(std::clamp(affordable, 3.0, 32.0)), errors.size());
    std::vector<size_t> ranked = allSamples_;
    std::ranges::stable_sort(ranked, {}, [&](size_t sample) {
      return judge_.shareOf(part, {errors[sample]}, {&sample, 1});
    });
    for (size_t index = 0; index < count; ++index)
      fewSamples_.push_back(ranked[(2 * index + 1) * ranked.size() / (2 * count)]);
    appendOnce(fewSamples_, static_cast<size_t>(std::ranges::max_element(errors) - errors.begin()));

    ProgressBar progress("choosing what to widen", std::ssize(things_), listener);
    for (size_t thing = 0; thing < things_.size(); ++thing, progress.advance()) tryAlone(thing, 0);
  }

  /// Returns false if there was nothing to find out.
  bool tryAlone(size_t thing, size_t level) {
    if (level + 1 == things_[thing].size() || alone_.contains({thing, level})) return false;
    alone_[{thing, level}] = trials_.alone(thing, level, fewSamples_);
    return true;
  }

  /// A level that has not been tried counts as free of error.
  std::vector<double> predictedShares(const Levels& levels) const {
    PartErrors sums(judge_.parts(), std::vector<double>(fewSamples_.size()));
    for (size_t thing = 0; thing < levels.size(); ++thing) {
      const auto errors = alone_.find({thing, levels[thing]});
      for (size_t part = 0; errors != alone_.end() && part < sums.size(); ++part)
        std::ranges::transform(sums[part], errors->second[part], sums[part].begin(), std::plus());
    }
    return sharesOf(sums, fewSamples_);
  }

  /// Each part's prediction must fall by the factor by which its measured share must, and by a little more.
  void aim(const std::vector<double>& measured, double maxError) {
    constexpr double kMargin = 0.95;
    targets_ = predictedShares(levels_);
    for (size_t part = 0; part < targets_.size(); ++part) {
      const double needed = measured[part] > 0 ? maxError / measured[part] : 1;
      targets_[part] *= needed < 1 ? kMargin * needed : needed;
    }
  }

  /// Returns how far the squared shares are above their targets, as multiples of those.
  double excessOf(const Levels& levels) const {
    const std::vector<double> shares = predictedShares(levels);
    double excess = 0;
    for (size_t part = 0; part < shares.size(); ++part) {
      if (shares[part] > targets_[part]) excess += std::pow(shares[part] / std::max(targets_[part], 1e-30), 2) - 1;
    }
    return excess;
  }

  /// Takes the step that gains the most for its cost, or tries its level first. Returns false if none gains anything.
  bool takeBestStep() {
    const double excess = excessOf(levels_);
    std::optional<std::pair<size_t, size_t>> best;
    double bestYield = 0;
    for (size_t thing = 0; thing < things_.size(); ++thing) {
      const LevelCosts& costs = things_[thing];
      Levels wider = levels_;
      while (++wider[thing] < costs.size()) {
        const double yield = (excess - excessOf(wider)) / (costs[wider[thing]] - costs[levels_[thing]]);
        if (yield <= bestYield) continue;
        bestYield = yield;
        best = {thing, wider[thing]};
      }
    }
    if (best && !tryAlone(best->first, best->second)) levels_[best->first] = best->second;
    return best.has_value();
  }

  /// A cheap early step may not be needed once a larger one has been taken. The dearest are looked at first.
  void takeBackNeedlessSteps(const Levels& before) {
    std::vector<size_t> order(things_.size());
    std::iota(order.begin(), order.end(), 0);
    std::ranges::stable_sort(order, std::greater(), [&](size_t thing) { return things_[thing][levels_[thing]]; });
    for (const size_t thing : order) {
      for (Levels narrower = levels_; narrower[thing] > before[thing];) {
        tryAlone(thing, --narrower[thing]);
        if (excessOf(narrower) == 0) levels_ = narrower;
      }
    }
  }

  const std::vector<LevelCosts>& things_;
  const Judge& judge_;
  const WideningTrials& trials_;
  std::vector<size_t> allSamples_;
  std::vector<size_t> fewSamples_;
  Levels levels_;
  /// These are the errors in the few samples, by thing and level.
  std::map<std::pair<size_t, size_t>, PartErrors> alone_;
  /// These are what each part's predicted share must come down to.
  std::vector<double> targets_;
};

}  // namespace

Widened widen(const std::vector<LevelCosts>& things, const Judge& judge, const WideningTrials& trials, double maxError,
              const Listener& listener) {
  return Widener(things, judge, trials).run(maxError, listener);
}

}  // namespace onnx2rv::ir
