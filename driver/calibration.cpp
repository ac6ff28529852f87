#include "driver/calibration.h"

#include <cmath>

#include "driver/running/reference.h"
#include "driver/terminal.h"
#include "ir/arguments.h"
#include "ir/error.h"
#include "ir/passes/passes.h"
#include "ir/quantization/quantization.h"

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
ir::Tensor inBatches(const Feed& feed, const ir::Function& function) {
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

std::vector<std::vector<ir::Tensor>> calibrationSamples(const frontend::ImportedModel& model, std::vector<Feed> feeds) {
  for (Feed& feed : feeds) {
    feed.data = inBatches(feed, model.function);
    require(feed.data.count() > 0, "{} is empty; calibration needs some typical inputs, a hundred or so", feed.source);
    for (int64_t index = 0; index < feed.data.count(); ++index) {
      require(std::isfinite(feed.data.real(index)), "{} holds {} at element {}; leave that sample out", feed.source,
              std::isnan(feed.data.real(index)) ? "NaN" : "an infinity", index);
    }
  }
  const Samples samples = samplesFor(model, feeds, "--calibrate");
  std::vector<std::vector<ir::Tensor>> all(samples.count());
  for (int64_t sample = 0; sample < samples.count(); ++sample)
    all[sample] = argumentsFor(model.function, samples.at(sample));
  return all;
}

}  // namespace

ir::Function quantizeModel(const frontend::ImportedModel& model, const CompileOptions& options) {
  const auto isFloatLayer = [](const ir::Instruction& instruction) {
    return std::holds_alternative<ir::Contraction>(instruction.operation) && isFloat(instruction.result.type());
  };
  if (options.calibration.empty()) {
    const bool takesIntegers = std::ranges::none_of(model.function.inputs, ir::isFloat, &ir::Port::type) &&
                               !anyInstruction(model.function, isFloatLayer);
    require(hasQuantizedLayers(model.function) || takesIntegers,
            "this is a float model, so int8 needs data to choose its scales: add --calibrate FILE, with a hundred or "
            "so typical inputs stacked in a .npy file");
    return model.function;
  }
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
  return optimize(ir::calibrate(model.function, calibration));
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
