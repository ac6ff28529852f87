#include "driver/calibration.h"

#include <cmath>

#include "ir/arguments.h"
#include "ir/quantization/calibration.h"
#include "support/algorithms.h"
#include "support/error.h"
#include "support/os/terminal.h"
#include "support/text.h"

namespace onnx2rv::driver {
namespace {

template <class Predicate>
bool anyInstruction(const ir::Function& function, Predicate holds) {
  return std::ranges::any_of(
      function.blocks, [&](const ir::BasicBlock& block) { return std::ranges::any_of(block.instructions, holds); });
}

bool comesFrom(const ir::Instruction& instruction, const std::string& node) {
  return std::ranges::find(instruction.origins, node, &ir::Origin::name) != instruction.origins.end();
}

/// A run takes a first axis past its range for a mistake, but here it is the usual way to give many samples.
ir::Tensor inBatches(const data::Feed& feed, const ir::Function& function) {
  const auto port = std::ranges::find(function.inputs, feed.input, &ir::Port::name);
  ir::Dims dims = feed.data.dims();
  if (port == function.inputs.end() || dims.empty() || dims.size() != port->lengths.size() || !port->lengths[0])
    return feed.data;
  const ir::Dim& dim = function.dims[*port->lengths[0]];
  int64_t batch = std::min(dims[0], dim.high);
  while (batch > 1 && dims[0] % batch != 0) --batch;
  dims.insert(dims.begin(), dims[0] / std::max<int64_t>(batch, 1));
  dims[1] = batch;
  return feed.data.reshaped(dims);
}

std::vector<std::vector<ir::Tensor>> calibrationSamples(const frontend::ImportedModel& model,
                                                        std::vector<data::Feed> feeds) {
  for (data::Feed& feed : feeds) {
    feed.data = inBatches(feed, model.function);
    require(feed.data.count() > 0, "{} is empty; calibration needs some typical inputs, a hundred or so", feed.source);
    for (int64_t index = 0; index < feed.data.count(); ++index) {
      require(std::isfinite(feed.data.real(index)), "{} holds {} at element {}; leave that sample out", feed.source,
              std::isnan(feed.data.real(index)) ? "NaN" : "an infinity", index);
    }
  }
  const data::Samples samples = samplesFor(model, feeds, "--calibrate");
  std::vector<std::vector<ir::Tensor>> all(samples.count());
  for (int64_t sample = 0; sample < samples.count(); ++sample)
    all[sample] = argumentsFor(model.function, samples.at(sample));
  return all;
}

}  // namespace

data::Samples samplesFor(const frontend::ImportedModel& model, const std::vector<data::Feed>& feeds,
                         std::string_view option) {
  std::vector<data::WantedInput> inputs;
  for (const ir::Port& port : model.function.inputs) {
    inputs.push_back({port.name, port.dims, model.inputTypes[inputs.size()], false});
    for (const std::optional<size_t>& dim : port.lengths)
      inputs.back().dims.push_back(dim ? std::optional(model.function.dims[*dim]) : std::nullopt);
  }
  for (const ir::StateLink& state : model.function.states) inputs[state.input].isState = true;
  return {inputs, feeds, option};
}

bool needsCalibration(const ir::Function& function, const CompileOptions& options) {
  if (!options.calibration.empty()) return true;
  const auto isFloatLayer = [](const ir::Instruction& instruction) {
    return std::holds_alternative<ir::Contraction>(instruction.operation) && isFloat(instruction.result.type());
  };
  const bool takesIntegers =
      std::ranges::none_of(function.inputs, ir::isFloat, &ir::Port::type) && !anyInstruction(function, isFloatLayer);
  require(hasQuantizedLayers(function) || takesIntegers,
          "this is a float model, so int8 needs data to choose its scales: add --calibrate FILE, with a hundred or "
          "so typical inputs stacked in a .npy file");
  return false;
}

ir::Function calibrateModel(const frontend::ImportedModel& model, const CompileOptions& options) {
  for (const std::string& node : options.keep) {
    require(anyInstruction(model.function,
                           [&](const ir::Instruction& instruction) { return comesFrom(instruction, node); }),
            "--keep {}: no layer comes from a node of that name; `onnx2rv inspect` shows the names", printable(node));
  }
  const auto keeps = [&](const ir::Instruction& instruction) {
    return std::ranges::any_of(options.keep, [&](const std::string& node) { return comesFrom(instruction, node); });
  };
  ir::Calibration calibration{calibrationSamples(model, options.calibration), keeps, options.import.probes};
  ProgressBar progress("calibrating", std::ssize(calibration.samples), options.listener);
  calibration.afterSample = [&] { progress.advance(); };
  return ir::calibrate(model.function, calibration);
}

bool hasQuantizedLayers(const ir::Function& function) {
  return anyInstruction(function, [](const ir::Instruction& instruction) {
    const auto* contraction = std::get_if<ir::Contraction>(&instruction.operation);
    return contraction != nullptr ? contraction->quantization.has_value()
                                  : std::get<ir::Compute>(instruction.operation).quantized;
  });
}

std::vector<ir::Origin> nodesOnFloats(const ir::Function& function) {
  std::vector<ir::Origin> onFloats;
  std::vector<ir::Origin> onIntegers;
  for (const ir::BasicBlock& block : function.blocks) {
    for (const ir::Instruction& instruction : block.instructions) {
      const auto holdsFloats = [](const ir::Value& value) { return isFloat(value.type()) && !value.isConstant(); };
      const bool floats = holdsFloats(instruction.result) || std::ranges::any_of(operandsOf(instruction), holdsFloats);
      if (!floats && std::holds_alternative<ir::Compute>(instruction.operation)) continue;
      for (const ir::Origin& origin : instruction.origins) appendOnce(floats ? onFloats : onIntegers, origin);
    }
  }
  // A layer whose products are integers counts as int8, even if its sums are then turned into floats.
  std::erase_if(onFloats, [&](const ir::Origin& origin) { return contains(onIntegers, origin); });
  return onFloats;
}

}  // namespace onnx2rv::driver
