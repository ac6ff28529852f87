#include "backend/kernels/holding.h"

#include <numeric>

#include "backend/kernels/tile_work.h"

namespace onnx2rv::backend {
namespace {

constexpr int64_t kWordBytes = 4;

std::span<const Waits> waitsOfConstants(const Layer& layer) {
  return layer.room.constantsAreResident ? layer.target.ram.waits : layer.target.flash.waits;
}

std::span<const Waits> waitsOfTensor(const Layer& layer, const ir::Value& tensor) {
  const bool isSlow = tensor.bytes() > layer.room.fastBytes && !layer.target.moreRam.empty();
  return isSlow ? layer.target.moreRam[0].waits : layer.target.ram.waits;
}

std::span<const Waits> waitsOfWeights(const Layer& layer) {
  return layer.constantWeights ? waitsOfConstants(layer) : waitsOfTensor(layer, layer.operation.weights);
}

bool rewardsPrefetching(std::span<const Waits> levels) {
  return !levels.empty() && levels[0].cacheBytes > 0 && levels[0].nextLineCycles < levels[0].lineCycles;
}

int64_t blockCountOf(const Layer& layer, const Holding& holding) {
  return holding.channels == 0 ? 1 : ceilDivide(layer.outputs, holding.channels);
}

double shareOfBlock(const Layer& layer, const Holding& holding) {
  return holding.channels == 0 ? 1 : real(holding.channels) / real(layer.outputs);
}

double parameterBytesOf(const Layer& layer) {
  const ScaledWeights* scaled = layer.codec.scaled();
  return real(layer.traits.headerBytes + layer.outputs * layer.traits.channelBytes +
              (scaled != nullptr ? kWordBytes * std::ssize(scaled->table().scales) : 0));
}

Traffic burstOf(double bytes) {
  return {.accesses = bytes / kWordBytes, .bytes = bytes, .cyclesPerByte = Traffic::kBurst};
}

/// Counts a loop that fetches `bytes` in all, `stride` at a time, and does `use` with each.
Work workOfFetching(const Layer& layer, double bytes, int64_t stride, const Work& use) {
  constexpr double kSetUp = 6;
  const double unroll = real(fetchesInTrip(layer));
  const Work trip = unroll * (scalarLoad(kWordBytes) + use) + Work::ofLoopTrip();
  return trip.repeated(bytes / real(stride) / unroll) + arithmeticInstructions(kSetUp);
}

Work workOfHolding(const Layer& layer, const Plan& plan, const Holding& holding) {
  constexpr double kPassSetUp = 8;
  constexpr double kBlockSetUp = 30;
  const auto copying = [&](double bytes) {
    return workOfFetching(layer, bytes, kWordBytes, Work::of(InstructionClass::Store));
  };
  const auto prefetching = [&](double bytes) {
    return workOfFetching(layer, bytes, waitsOfConstants(layer)[0].lineBytes, arithmeticInstructions(1));
  };
  Work work;
  if (holding.place == Holding::Place::Copied) work += copying(plan.work.weightBytes);
  if (holding.place == Holding::Place::Prefetched) work += prefetching(plan.work.weightBytes);
  if (copiesParameters(layer, holding)) work += copying(parameterBytesOf(layer));
  if (prefetchesParameters(layer, holding)) work += prefetching(parameterBytesOf(layer));
  if (holding.channels == 0) return work;

  const double passes = plan.work.weightBytesRead / plan.work.weightBytes;
  const Work again = *plan.gathering + arithmeticInstructions(kBlockSetUp + kPassSetUp * passes);
  work += again.withoutCode().repeated(real(blockCountOf(layer, holding) - 1));
  // A last, narrower block has code of its own.
  work.code += kBlockSetUp + (layer.outputs % holding.channels > 0 ? plan.work.code + work.code : 0);
  return work;
}

/// A later block reads the whole input again, so the result cannot take the input's place.
double addedPeakOf(const Layer& layer, const Work& work, const Holding& holding, double usualScratch) {
  const auto [idle, overlap] = layer.room.idle;
  double needed = work.scratchBytes + (holding.channels > 0 ? real(overlap) : 0);
  if (holding.place == Holding::Place::Copied) needed += work.weightBytes * shareOfBlock(layer, holding);
  if (copiesParameters(layer, holding)) needed += parameterBytesOf(layer);
  return std::max(needed - std::max(real(idle + overlap), usualScratch), 0.0);
}

LayerTraffic trafficOf(const Layer& layer, const Plan& plan, const Holding& holding) {
  const Work& work = plan.work;
  // Where RAM is behind the same cache, the panel is there too, and so are the inputs that it was gathered from.
  constexpr double kPanelsInCache = 2;
  // Between two readings of an input lie the end of one block and the start of the next.
  constexpr double kBlocksInCache = 2;
  const double share = shareOfBlock(layer, holding);
  const double passes = work.weightBytesRead / std::max(work.weightBytes, 1.0);
  const double parameterBytes = parameterBytesOf(layer);
  const double blocks = real(blockCountOf(layer, holding));
  const double inputBytes = std::max(work.inputBytesRead, blocks * real(layer.operation.input.bytes()));
  const double codeBytes = kWordBytes * work.code;
  LayerTraffic traffic{
      .weights = {.accesses = work.weightBytesRead / layer.weightBytes,
                  .bytes = work.weightBytesRead,
                  .heldBytes = share * work.weightBytes,
                  .besideBytes = codeBytes + share * parameterBytes +
                                 (layer.target.ram.waits.empty() ? 0 : kPanelsInCache * work.scratchBytes),
                  .cyclesPerByte = cyclesOf(work, layer.target) / std::max(work.weightBytesRead, 1.0)},
      .parameters = {.accesses = passes * parameterBytes / kWordBytes,
                     .bytes = passes * parameterBytes,
                     .heldBytes =
                         share * (parameterBytes + (holding.place == Holding::Place::Copied ? 0 : work.weightBytes)),
                     .besideBytes = codeBytes},
      .inputs = {
          .accesses = inputBytes / layer.traits.inputBytes,
          .bytes = inputBytes,
          .rounds = blocks,
          .heldBytes = 0,
          .besideBytes = work.scratchBytes + share * (kBlocksInCache * work.weightBytes + real(layer.result.bytes()))}};
  const auto prefetch = [](Traffic& each) {
    each.cyclesPerByte = Traffic::kBurst;
    each.isPrefetched = true;
  };
  if (holding.place == Holding::Place::Prefetched) prefetch(traffic.weights);
  if (holding.place == Holding::Place::Copied) traffic.weights = burstOf(work.weightBytes);
  if (holding.place == Holding::Place::Cached) traffic.weights.skips = plan.skips;
  if (prefetchesParameters(layer, holding)) prefetch(traffic.parameters);
  if (copiesParameters(layer, holding)) traffic.parameters = burstOf(parameterBytes);
  return traffic;
}

/// Each tile of channels reads the inputs of the same few pixels again, which a first level of cache may not hold.
double stallsOfTileInputs(const Layer& layer, const Plan& plan) {
  if (!plan.gathering || plan.work.weightBytes == 0) return 0;
  const double channelBytes = plan.work.weightBytes / real(layer.sets * layer.outputs);
  const double passes = plan.work.weightBytesRead / plan.work.weightBytes;
  const double rows =
      real(layer.pixelsPerSet()) / passes / (plan.weightOrder->form == WeightOrder::Form::Winograd ? 4 : 1);
  const double columns = real(plan.weightOrder->channels);
  const Traffic traffic{.bytes = plan.work.weightBytesRead * rows / columns, .besideBytes = columns * channelBytes};
  return stallsOf(traffic, rows * channelBytes, layer.target.ram.waits, 0);
}

Work workWith(const Layer& layer, const Plan& plan, const Holding& holding) {
  Work work = plan.work + workOfHolding(layer, plan, holding);
  const auto [weights, parameters, inputs] = trafficOf(layer, plan, holding);
  const ir::Value& input = layer.operation.input;
  work.stalls = stallsOf(weights, work.weightBytes, waitsOfWeights(layer)) +
                stallsOf(parameters, parameterBytesOf(layer), waitsOfConstants(layer)) +
                stallsOf(inputs, real(input.bytes()), waitsOfTensor(layer, input), 0) + stallsOfTileInputs(layer, plan);
  // Code comes from the same flash, and unrolling it costs each line's fetch.
  const double codeBytes = kWordBytes * work.code;
  work.stalls += stallsOf(burstOf(codeBytes), codeBytes, layer.target.flash.codeWaits);
  return work;
}

/// A block is whole tiles, so that the weights lie as they would without blocks, and whole words, so that it can be
/// copied. A width of 0 stands for no blocks.
std::vector<int64_t> blockWidthsFor(const Layer& layer, const Plan& plan) {
  std::vector<int64_t> widths{0};
  if (!plan.gathering || layer.operation.groups > 1 || layer.sets > 1 || layer.isCounted()) return widths;
  const int64_t channelBytes = plan.channelWeightBytes(layer);
  const int64_t step = std::lcm(plan.weightOrder->channels, kWordBytes / std::gcd(channelBytes, kWordBytes));
  for (int64_t steps = 1; steps * step < layer.outputs; steps += 1 + steps / 16) widths.push_back(steps * step);
  return widths;
}

std::vector<Holding::Place> placesFor(const Layer& layer) {
  std::vector<Holding::Place> places{Holding::Place::Cached};
  if (!layer.constantWeights) return places;
  if (rewardsPrefetching(waitsOfConstants(layer))) places.push_back(Holding::Place::Prefetched);
  if (layer.target.ram.waits.empty()) places.push_back(Holding::Place::Copied);
  return places;
}

/// Returns nothing if the plan takes too much RAM however it holds its weights.
std::optional<Holding> bestHoldingOf(const Plan& plan, const Layer& layer, double usualScratch) {
  const bool waits = !waitsOfWeights(layer).empty() && plan.work.weightBytes > 0;
  const std::vector<Holding::Place> places = waits ? placesFor(layer) : std::vector{Holding::Place::Cached};
  std::optional<Holding> best;
  double lowest = 0;
  for (const int64_t channels : waits ? blockWidthsFor(layer, plan) : std::vector<int64_t>{0}) {
    for (const Holding::Place place : places) {
      const Holding holding{place, channels};
      const double addedPeak = addedPeakOf(layer, plan.work, holding, usualScratch);
      if (addedPeak > real(layer.room.mostGrowth)) continue;
      Work work = workWith(layer, plan, holding);
      work.addedPeakBytes = addedPeak;
      const double price = priceOf(work, layer.target, layer.goal);
      if (best && price >= lowest) continue;
      best = holding;
      lowest = price;
    }
  }
  return best;
}

Plan withHolding(Plan plan, const Layer& layer, const Holding& holding, double addedPeak) {
  plan.holding = holding;
  plan.traffic = trafficOf(layer, plan, holding);
  plan.work = workWith(layer, plan, holding);
  plan.work.addedPeakBytes = addedPeak;
  return plan;
}

}  // namespace

bool copiesParameters(const Layer& layer, const Holding& holding) {
  return holding.place == Holding::Place::Copied && waitsOfConstants(layer)[0].cacheBytes == 0;
}

bool prefetchesParameters(const Layer& layer, const Holding& holding) {
  return holding.place != Holding::Place::Cached && rewardsPrefetching(waitsOfConstants(layer));
}

int64_t fetchesInTrip(const Layer& layer) { return layer.goal.size ? 2 : 4; }

Plans withHoldings(Plans plans, const Layer& layer) {
  if (layer.target.flash.waits.empty() && layer.target.moreRam.empty()) return plans;
  // Without stalls the layer would take this plan, so its scratch is not held against any other.
  Plan usual = cheapest(plans, layer);
  if (layer.room.mostGrowth < 0) return {withHolding(std::move(usual), layer, {}, 0)};
  Plans held;
  for (Plan& plan : plans) {
    const std::optional<Holding> best = bestHoldingOf(plan, layer, usual.work.scratchBytes);
    if (!best) continue;
    const double addedPeak = addedPeakOf(layer, plan.work, *best, usual.work.scratchBytes);
    held.push_back(withHolding(std::move(plan), layer, *best, addedPeak));
  }
  return held;
}

}  // namespace onnx2rv::backend
