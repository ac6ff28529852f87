#include "driver/profile/profile.h"

#include <map>

#include "backend/link/linker.h"
#include "driver/profile/layer_meter.h"
#include "support/algorithms.h"

namespace onnx2rv::driver {
namespace {

using Nodes = std::vector<ir::Origin>;

/// A node may become many layers, of which only some were fused with its neighbours. A layer therefore goes with the
/// widest one that has all its nodes, and with the nearest of equally wide ones. Returns that one's nodes, for each.
std::vector<const Nodes*> widestNodesOf(const std::vector<backend::LayerFacts>& layers) {
  std::map<std::string_view, std::vector<size_t>> layersOfName;
  for (size_t index = 0; index < layers.size(); ++index) {
    for (const ir::Origin& node : layers[index].origins) layersOfName[node.name].push_back(index);
  }
  std::vector<const Nodes*> widest;
  for (size_t index = 0; index < layers.size(); ++index) {
    const Nodes& own = layers[index].origins;
    const auto rankOf = [&](size_t other) {
      return std::pair(layers[other].origins.size(), std::min(index, other) + layers.size() - std::max(index, other));
    };
    size_t best = index;
    for (const size_t other : layersOfName[own.empty() ? std::string_view() : std::string_view(own[0].name)]) {
      const auto has = [&](const ir::Origin& node) { return contains(layers[other].origins, node); };
      if (rankOf(other) > rankOf(best) && std::ranges::all_of(own, has)) best = other;
    }
    widest.push_back(&layers[best].origins);
  }
  return widest;
}

void addRows(Profile& profile, const std::vector<backend::LayerFacts>& layers, const Readings& readings) {
  const double perInference = 1 / static_cast<double>(readings.inferences);
  const std::vector<const Nodes*> widest = widestNodesOf(layers);
  std::map<std::string, size_t> rowOfNodes;
  for (size_t index = 0; index < layers.size(); ++index) {
    const auto [position, isNew] = rowOfNodes.try_emplace(describe(*widest[index]), profile.rows.size());
    if (isNew) profile.rows.push_back({*widest[index]});
    profile.rowOfLayer.push_back(position->second);
    ProfileRow& row = profile.rows[position->second];
    const double runs = static_cast<double>(readings.layers[index].runs) / static_cast<double>(readings.inferences);
    row.cost += readings.layers[index].cost * perInference;
    row.runs = std::max(row.runs, runs);
    row.multiplyAccumulates += readings.layers[index].multiplyAccumulates * perInference;
    row.arenaBytes = std::max(row.arenaBytes, layers[index].bytesInUse);
    if (!layers[index].arithmetic.empty()) appendOnce(row.arithmetic, layers[index].arithmetic);
  }
  if (readings.rest.time() > 0) profile.rows.push_back({.nodes = {}, .cost = readings.rest * perInference, .runs = 1});
}

/// Shares the stalls of the whole run among the layers that ran, as the compiler's estimate of each says.
void addStalls(Readings& readings, const std::vector<backend::LayerFacts>& layers, const RunResult& whole) {
  const auto stallsOf = [&](size_t index) {
    return layers[index].estimate.stalls * static_cast<double>(readings.layers[index].runs);
  };
  double total = 0;
  for (size_t index = 0; index < layers.size(); ++index) total += stallsOf(index);
  if (!whole.isTraced() || total == 0) return;
  for (size_t index = 0; index < layers.size(); ++index) {
    Cost& cost = readings.layers[index].cost;
    cost.stalls = stallsOf(index) / total * static_cast<double>(whole.estimate.stallCycles * readings.inferences);
    cost.estimatedCycles += cost.stalls;
  }
}

void addUp(Profile& profile) {
  ProfileRow& total = profile.total;
  for (const ProfileRow& row : profile.rows) {
    total.cost += row.cost;
    total.multiplyAccumulates += row.multiplyAccumulates;
    total.arenaBytes = std::max(total.arenaBytes, row.arenaBytes);
  }
  if (total.cost.time() == 0) return;
  total.share = 1;
  for (ProfileRow& row : profile.rows) row.share = row.cost.time() / total.cost.time();
}

}  // namespace

std::vector<size_t> Profile::slowestFirst() const {
  if (!isMeasured()) return {};
  std::vector<size_t> order;
  for (size_t index = 0; index < rows.size(); ++index) {
    if (!rows[index].nodes.empty()) order.push_back(index);
  }
  std::ranges::sort(order, {}, [&](size_t index) { return std::pair(-rows[index].share, index); });
  return order;
}

double Profile::millisecondsOf(const Cost& cost) const {
  return whole.timing ? 1000 * cost.cycles / static_cast<double>(whole.timing->clockHertz) : 0;
}

Profile measureProfile(const Compilation& compilation, const std::vector<data::Feed>& feeds,
                       const sim::DeviceOptions& options) {
  const backend::Linker linker = linkerFor(compilation);
  Readings readings;
  Profile profile{.rows = {}, .rowOfLayer = {}, .total = {}, .whole = {}, .manifest = linker.manifest()};
  profile.whole = runFirmware(
      linker.buildFirmware(), feeds, options, INT64_MAX,
      [&](std::unique_ptr<sim::Device> device) { return meterLayers(std::move(device), compilation, readings); });
  // A board in QEMU has a clock too, but it only counts instructions.
  if (options.port.empty()) {
    profile.whole.timing.reset();
    readings.rest.cycles = 0;
    for (Readings::Layer& layer : readings.layers) layer.cost.cycles = 0;
  }
  addStalls(readings, compilation.program.layers, profile.whole);
  addRows(profile, compilation.program.layers, readings);
  addUp(profile);
  return profile;
}

}  // namespace onnx2rv::driver
