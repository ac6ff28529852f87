// What the host and the reports are told of the arena.
#include <algorithm>

#include "backend/schedule/schedule.h"

namespace onnx2rv::backend {
namespace {

/// Returns the buffers that are in use during any of `layers`.
std::vector<ArenaBuffer> buffersDuring(const std::vector<LayerFacts>& layers, const ir::Function& function,
                                       const ir::MemoryPlan& plan) {
  std::vector<std::string> portNames;
  std::unordered_multimap<ir::Value, size_t> portsOfValue;
  const auto addPorts = [&](const std::vector<ir::Port>& ports, const std::vector<ir::Value>& values) {
    for (size_t index = 0; index < ports.size(); ++index) {
      portsOfValue.emplace(values[index], portNames.size());
      portNames.push_back(ports[index].name);
    }
  };
  addPorts(function.inputs, function.blocks[0].parameters);
  addPorts(function.outputs, function.returned());
  std::vector<ArenaBuffer> buffers;
  for (const ir::PlacedBuffer& placed : plan.buffers) {
    const size_t first = std::ranges::lower_bound(layers, placed.firstStep, {}, &LayerFacts::step) - layers.begin();
    const size_t end = std::ranges::upper_bound(layers, placed.lastStep, {}, &LayerFacts::step) - layers.begin();
    if (first == end || placed.bytes == 0) continue;
    buffers.push_back({placed.offset, placed.bytes, first, end - 1, placed.values.empty()});
    std::vector<size_t> held;
    for (const ir::Value& value : placed.values) {
      for (auto [port, last] = portsOfValue.equal_range(value); port != last; ++port) held.push_back(port->second);
    }
    std::ranges::sort(held);
    for (const size_t port : held) buffers.back().ports.push_back(portNames[port]);
  }
  return buffers;
}

}  // namespace

void describeArena(Program& program, const ir::Function& function, const ir::MemoryPlan& plan,
                   const Schedule& schedule) {
  program.progressOffset = schedule.progressOffset;
  program.arenaBytes = schedule.barrierOffset(schedule.harts > 1 ? schedule.harts : 0);
  require(program.module.isa().xlen() == 64 || program.arenaBytes <= INT32_MAX,
          "the model needs {} bytes of RAM, which is more than RV32 can address; use an RV64 --march",
          program.arenaBytes);

  const auto slotOf = [&](const ir::Port& port, const ir::Value& value) {
    return Slot{port, plan.offsets.at(value), value.bytes()};
  };
  const std::vector<ir::Value>& returned = function.returned();
  for (size_t index = 0; index < function.inputs.size(); ++index)
    program.inputs.push_back(slotOf(function.inputs[index], function.blocks[0].parameters[index]));
  for (size_t index = 0; index < function.outputs.size(); ++index) {
    Slot& slot = program.outputs.emplace_back(slotOf(function.outputs[index], returned[index]));
    for (const std::optional<size_t>& length : slot.port.lengths)
      slot.lengthOffsets.push_back(length ? std::optional(plan.offsets.at(returned[*length])) : std::nullopt);
  }
  for (size_t index = 0; index < function.dims.size(); ++index)
    program.dims.push_back({function.dims[index], plan.offsets.at(function.valueOfDim(index))});

  for (const Stage& stage : schedule.stages) {
    for (const Step& step : stage.steps) program.layers.push_back(step.facts);
  }
  program.buffers = buffersDuring(program.layers, function, plan);
}

}  // namespace onnx2rv::backend
