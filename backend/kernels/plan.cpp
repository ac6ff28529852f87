#include "backend/kernels/plan.h"

#include <algorithm>
#include <array>
#include <limits>

#include "backend/kernels/holding.h"

namespace onnx2rv::backend {
namespace {

constexpr std::array kGenerators{
#define GENERATOR(offer) offer,
#include "backend/kernels/generators.def"
#undef GENERATOR
};

/// A shortcut is harder to count, so it must win clearly. It also brings most of a small model's code, where unrolling
/// it at the usual rate buys half a percent of the time for a tenth more code, so its code weighs more.
double priceOf(const Plan& plan, const Layer& layer) {
  constexpr double kShortcutMargin = 1.05;
  constexpr double kShortcutCodeWeight = 1.65;
  if (!plan.isShortcut) return priceOf(plan.work, layer.target, layer.goal);
  Work work = plan.work;
  work.code *= kShortcutCodeWeight;
  return kShortcutMargin * priceOf(work, layer.target, layer.goal);
}

Plans offersFor(const Layer& layer) {
  Plans plans;
  for (const auto offer : kGenerators) {
    for (Plan& plan : offer(layer)) {
      if (!layer.weightOrder || !plan.weightOrder || plan.weightOrder == layer.weightOrder)
        plans.push_back(std::move(plan));
    }
  }
  return plans;
}

/// Every generator can look its products up, at the price of the table's flash.
Plans offersWithTable(const Layer& layer) {
  const std::shared_ptr<Arithmetic> arithmetic = layer.goal.plainWeights ? nullptr : layer.arithmetic.withTable();
  if (!arithmetic) return {};
  Plans plans = offersFor(layer.with(*arithmetic));
  for (Plan& plan : plans) {
    if (!plan.arithmetic) plan.arithmetic = arithmetic;
    plan.isShortcut = true;
    plan.work.addedWeightBytes += static_cast<double>(arithmetic->traits().tableBytes);
  }
  return plans;
}

/// Users budget for the worst case, so a plan whose time depends on the data may lose only a little there.
void dropRiskyPlans(Plans& plans, const Layer& layer) {
  constexpr double kMostLoss = 1.08;
  const auto dependsOnData = [](const Plan& plan) { return plan.addedAtWorst > 0; };
  if (std::ranges::none_of(plans, dependsOnData)) return;
  Plans steady;
  std::ranges::remove_copy_if(plans, std::back_inserter(steady), dependsOnData);
  if (steady.empty()) return;
  const double limit = kMostLoss * cyclesOf(cheapest(steady, layer).work, layer.target);
  std::erase_if(plans, [&](const Plan& plan) {
    return dependsOnData(plan) && cyclesOf(plan.work, layer.target) + plan.addedAtWorst > limit;
  });
}

}  // namespace

Plans plansFor(Layer layer) {
  Plans plans = offersFor(layer);
  std::ranges::move(offersWithTable(layer), std::back_inserter(plans));
  dropRiskyPlans(plans, layer);
  if (!plans.empty()) return withHoldings(std::move(plans), layer);
  ensure(layer.weightOrder.has_value(), "no generator takes the layer");
  layer.weightOrder.reset();
  return plansFor(layer);
}

const Plan& cheapest(const Plans& plans, const Layer& layer) {
  // No saving of code or RAM is worth more than this factor in time, except in a layer that runs only briefly.
  const double mostSlowdown = layer.goal.size ? 1.35 : 1.25;
  constexpr double kBriefCycles = 1000;
  double fastest = std::numeric_limits<double>::infinity();
  for (const Plan& plan : plans) {
    if (!plan.isShortcut) fastest = std::min(fastest, cyclesOf(plan.work, layer.target));
  }
  std::vector<std::pair<bool, double>> ranks;
  ranks.reserve(plans.size());
  for (const Plan& plan : plans) {
    const bool isTooSlow = cyclesOf(plan.work, layer.target) > mostSlowdown * fastest + kBriefCycles;
    ranks.emplace_back(isTooSlow, priceOf(plan, layer));
  }
  return plans.at(std::ranges::min_element(ranks) - ranks.begin());
}

}  // namespace onnx2rv::backend
