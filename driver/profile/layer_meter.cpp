// A call of `net_step` saves registers, finds its place and leaves again, which a whole run does only once. For a tiny
// layer that is more than the work. So the whole run says what there is to share out, and the steps say to whom.
#include "driver/profile/layer_meter.h"

#include <algorithm>
#include <unordered_map>

#include "backend/machine/decoder.h"
#include "sim/cycle_estimate.h"

namespace onnx2rv::driver {
namespace {

/// The blocks of code that a whole run passed through. A step is charged for those alone, and no oftener than the run
/// passed them, which leaves out exactly what only stepping executes.
class Ledger {
 public:
  Ledger(const sim::RunReport& whole, const Target& target) {
    for (const sim::Trace& trace : whole.harts) {
      const std::vector<int64_t> cycles = sim::estimateEdgeCycles(trace, target);
      for (size_t index = 0; index < trace.edges.size(); ++index) {
        const sim::Trace::Edge& edge = trace.edges[index];
        const sim::Trace::Block& block = trace.blocks[edge.to];
        const Cost once{static_cast<double>(backend::decode(block.code, target.isa).size()),
                        static_cast<double>(cycles[index])};
        Account& account = accounts_[block.address];
        account.cost += once * static_cast<double>(edge.count);
        account.passes += edge.count;
      }
    }
  }

  Cost charge(const sim::RunReport& step) {
    Cost cost;
    for (const sim::Trace& trace : step.harts) {
      for (const sim::Trace::Edge& edge : trace.edges) {
        const auto account = accounts_.find(trace.blocks[edge.to].address);
        if (account != accounts_.end()) cost += account->second.take(edge.count);
      }
    }
    return cost;
  }

  Cost chargeTheRest() {
    Cost cost;
    for (auto& [address, account] : accounts_) cost += account.take(account.passes);
    return cost;
  }

 private:
  struct Account {
    Cost cost{};
    uint64_t passes = 0;
    uint64_t taken = 0;

    Cost take(uint64_t wanted) {
      const uint64_t granted = std::min(wanted, passes - taken);
      taken += granted;
      return cost * (static_cast<double>(granted) / static_cast<double>(passes));
    }
  };

  /// The accounts are keyed by the block's address.
  std::unordered_map<uint64_t, Account> accounts_;
};

Cost countersOf(const sim::RunReport& report) {
  return {.instructions = static_cast<double>(report.instructions),
          .cycles = report.timing ? static_cast<double>(report.timing->cycles) : 0};
}

/// A board has only its counters. What the steps took beyond the whole run is the cost of stepping, the same for each.
void removeStepping(Readings& readings, int64_t steps, const Cost& whole) {
  for (double Cost::*const counter : {&Cost::instructions, &Cost::cycles}) {
    double stepped = readings.rest.*counter;
    for (const Readings::Layer& layer : readings.layers) stepped += layer.cost.*counter;
    const double each = std::max(stepped - whole.*counter, 0.0) / static_cast<double>(steps);
    const auto relieve = [&](Cost& cost, int64_t runs) {
      cost.*counter = std::max(cost.*counter - each * static_cast<double>(runs), 0.0);
    };
    relieve(readings.rest, 1);
    for (Readings::Layer& layer : readings.layers) relieve(layer.cost, layer.runs);
  }
}

class LayerMeter final : public sim::Device {
 public:
  LayerMeter(std::unique_ptr<sim::Device> device, const Compilation& compilation, Readings& readings)
      : device_(std::move(device)),
        program_(compilation.program),
        harts_(compilation.manifest.harts),
        readings_(readings) {
    readings.layers.resize(program_.layers.size());
  }

  void write(int64_t offset, std::span<const std::byte> bytes) override { device_->write(offset, bytes); }
  Bytes read(int64_t offset, int64_t size) override { return device_->read(offset, size); }
  void reset() override { device_->reset(); }
  sim::RunReport step() override { return device_->step(); }

  sim::RunReport run() override {
    // A run may overwrite its inputs, and moves its state on, with the sizes that the state has.
    std::vector<std::pair<int64_t, Bytes>> before;
    before.reserve(program_.inputs.size() + program_.dims.size());
    for (const backend::Slot& slot : program_.inputs) before.emplace_back(slot.offset, read(slot.offset, slot.bytes));
    for (const backend::DimSlot& slot : program_.dims) before.emplace_back(slot.offset, read(slot.offset, 4));
    sim::RunReport whole = device_->run();
    if (whole.status < 0) return whole;
    for (const auto& [offset, bytes] : before) write(offset, bytes);

    // The steps are counted only now, so that an inference which a restart of the board cuts short does not count.
    const Readings latest = stepThrough(whole);
    for (size_t index = 0; index < latest.layers.size(); ++index) {
      readings_.layers[index].runs += latest.layers[index].runs;
      readings_.layers[index].cost += latest.layers[index].cost;
      readings_.layers[index].multiplyAccumulates += latest.layers[index].multiplyAccumulates;
    }
    readings_.rest += latest.rest;
    ++readings_.inferences;
    return whole;
  }

 private:
  Readings stepThrough(const sim::RunReport& whole) {
    constexpr int kMoreLayers = 2;
    const bool traced = !whole.harts.empty();
    Ledger ledger(whole, program_.module.target());
    Readings readings{.layers = std::vector<Readings::Layer>(program_.layers.size())};
    // The first step runs no layer if the first block has none.
    const bool startsWithLayer = !program_.layers.empty() && program_.layers[0].block == 0;
    int64_t steps = 1;
    for (size_t number = startsWithLayer ? 1 : 0;; number = nextNumber(), ++steps) {
      if (number > 0) readings.layers[number - 1].multiplyAccumulates += productsOf(program_.layers[number - 1]);
      const sim::RunReport report = step();
      (number > 0 ? readings.layers[number - 1].cost : readings.rest) +=
          traced ? ledger.charge(report) : countersOf(report);
      if (number > 0) ++readings.layers[number - 1].runs;
      if (report.status == kMoreLayers) continue;
      ensure(report.status == whole.status, "stepping ended with another status than the whole run");
      break;
    }
    readings.rest += ledger.chargeTheRest();
    // Steps run on one hart, so a run on several is no measure of them.
    if (!traced && harts_ == 1) removeStepping(readings, steps, countersOf(whole));
    return readings;
  }

  int64_t wordAt(int64_t offset) { return ir::Tensor(ir::ElementType::Int32, {}, read(offset, 4)).integer(0); }

  /// Counts the products of the layer that runs next, whose sizes are in the arena by now.
  double productsOf(const backend::LayerFacts& layer) {
    auto products = static_cast<double>(layer.multiplyAccumulates);
    for (const auto& [offset, bound] : layer.lengths)
      products = products / static_cast<double>(bound) * static_cast<double>(wordAt(offset));
    return products;
  }

  size_t nextNumber() {
    const int64_t number = wordAt(program_.progressOffset);
    ensure(number >= 1 && number <= std::ssize(program_.layers), "the arena names a layer that does not exist");
    return number;
  }

  std::unique_ptr<sim::Device> device_;
  const backend::Program& program_;
  int harts_;
  Readings& readings_;
};

}  // namespace

std::unique_ptr<sim::Device> meterLayers(std::unique_ptr<sim::Device> device, const Compilation& compilation,
                                         Readings& readings) {
  return std::make_unique<LayerMeter>(std::move(device), compilation, readings);
}

}  // namespace onnx2rv::driver
