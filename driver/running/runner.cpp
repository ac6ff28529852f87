#include "driver/running/runner.h"

#include <fmt/format.h>

#include <cmath>
#include "backend/schedule/program.h"
#include "data/tensor_file.h"
#include "driver/running/tolerance.h"
#include "ir/op.h"
#include "sim/cycle_estimate.h"
#include "support/algorithms.h"
#include "support/os/terminal.h"
#include "support/text.h"

namespace onnx2rv::driver {
namespace {

using ir::Dims;
using ir::Tensor;

/// An input that lies within a few steps of zero loses most of its bits, and nothing on the target can tell.
std::vector<std::string> warningsOnFaintInputs(const std::vector<std::optional<Tensor>>& inputs,
                                               const backend::Manifest& manifest) {
  constexpr double kLeastSteps = 32;
  std::vector<std::string> warnings;
  for (size_t index = 0; index < inputs.size(); ++index) {
    const backend::TensorDescription& slot = manifest.inputs[index];
    const std::optional<Tensor>& input = inputs[index];
    const double peak = input && slot.isFixedPoint() ? peakOf(*input) : 0;
    if (peak == 0 || peak >= kLeastSteps * slot.fixedPointStep()) continue;
    warnings.push_back(
        fmt::format("input \"{}\" has only tiny values, of which Q16.16's steps of 0.000015 keep little; "
                    "scale the data up, or use --precision fixed",
                    printable(slot.name)));
  }
  return warnings;
}

void addCost(RunResult& total, const sim::RunReport& report, const Target& target) {
  total.busyCycles += sim::estimateCycles(report, target);
  total.instructions += report.instructions;
  total.hartInstructions.resize(std::max(total.hartInstructions.size(), report.harts.size()));
  for (size_t hart = 0; hart < report.harts.size(); ++hart)
    total.hartInstructions[hart] += report.harts[hart].instructions;
  total.stackBytes = std::max(total.stackBytes, report.stackBytes);
  if (!report.timing) return;
  total.timing = {total.timing.value_or(sim::Timing{}).cycles + report.timing->cycles, report.timing->clockHertz};
  if (report.timing->mayHaveWrapped && total.place.kind == sim::Place::Kind::Port) {
    appendOnce<std::string>(total.warnings,
                            "a run took longer than the board's cycle counter takes to go round, so the cycles and the "
                            "milliseconds may be too low; time it by the clock");
  }
}

/// A run may have had other sizes or iterations than the compiler counted, and its stalls follow its work. Between the
/// work of typical data and that of the worst, they lie between the stalls of those two.
double stallsOfRun(const backend::TimeEstimate& estimate, int64_t busyCycles) {
  const auto real = [](int64_t cycles) { return static_cast<double>(cycles); };
  const int64_t typical = std::max<int64_t>(estimate.cycles - estimate.stallCycles, 1);
  const int64_t worst = std::max(estimate.worstCycles - estimate.worstStallCycles, typical);
  if (busyCycles <= typical) return real(estimate.stallCycles) * real(busyCycles) / real(typical);
  if (busyCycles >= worst) return real(estimate.worstStallCycles) * real(busyCycles) / real(worst);
  return std::lerp(real(estimate.stallCycles), real(estimate.worstStallCycles),
                   real(busyCycles - typical) / real(worst - typical));
}

backend::TimeEstimate estimateOfRun(const backend::Manifest& manifest, int64_t busyCycles) {
  backend::TimeEstimate estimate = manifest.estimate.value_or(backend::TimeEstimate{});
  if (busyCycles == 0) return estimate;
  if (manifest.serial) estimate.clockHertz = manifest.serial->clockHertz;
  estimate.stallCycles = std::llround(std::min(stallsOfRun(estimate, busyCycles), 0x1p53));
  estimate.cycles = busyCycles + estimate.stallCycles;
  return estimate;
}

std::string warningOnCalibration(const backend::TensorDescription& input) {
  return fmt::format(
      "input \"{}\" has values far outside {:.4g} to {:.4g}, the range that it was calibrated on, so the outputs may "
      "be "
      "wrong; scale the data as the calibration data was, or calibrate with data like this",
      printable(input.name), input.calibratedRange->low, input.calibratedRange->high);
}

std::string warningOnSaturation(const backend::Manifest& manifest, int64_t saturatedSamples, int64_t samples) {
  if (manifest.isQuantized() && manifest.calibration) {
    return fmt::format(
        "a value lay far outside its calibrated range in {} of {} samples, so the outputs may be wrong; calibrate with "
        "data like this",
        saturatedSamples, samples);
  }
  return fmt::format(
      "a Q16.16 value saturated at +-32768, or was too small to tell from zero or from an epsilon, in {} of {} "
      "samples, "
      "so the outputs may be wrong; use --precision fixed, or let `verify --layers` find where, and whether to scale "
      "up "
      "or down",
      saturatedSamples, samples);
}

}  // namespace

data::Samples samplesFor(const backend::Manifest& manifest, const std::vector<data::Feed>& feeds) {
  std::vector<data::WantedInput> inputs;
  inputs.reserve(manifest.inputs.size());
  for (const backend::TensorDescription& slot : manifest.inputs) {
    inputs.push_back({slot.name, slot.shape, backend::onnxTypeOf(slot), slot.stateOutput.has_value()});
    for (const std::optional<size_t>& index : slot.axisDims) {
      std::optional<ir::Dim>& dim = inputs.back().dims.emplace_back();
      if (index) dim = {manifest.dims[*index].name, manifest.dims[*index].low, manifest.dims[*index].high};
    }
  }
  if (const auto& stream = manifest.stream) inputs[stream->input].sliding = {stream->axis, stream->hop};
  return {inputs, feeds, "--input"};
}

ir::TypedTensor joinSamples(const std::vector<Tensor>& samples, ir::DataType type, const std::string& name) {
  const auto innerOf = [](const Tensor& sample) {
    return Dims(sample.dims().begin() + (sample.dims().empty() ? 0 : 1), sample.dims().end());
  };
  Dims dims = samples[0].dims();
  Bytes bytes;
  int64_t rows = 0;
  for (const Tensor& sample : samples) {
    require(innerOf(sample) == innerOf(samples[0]),
            "output \"{}\" has the shapes {} and {}, which cannot be joined; run one sample at a time", printable(name),
            ir::toString(dims), ir::toString(sample.dims()));
    const Tensor converted = convertData(sample, type);
    bytes.insert(bytes.end(), converted.bytes().begin(), converted.bytes().end());
    rows += dims.empty() ? 1 : sample.dims()[0];
  }
  if (samples.size() > 1) {
    dims = innerOf(samples[0]);
    dims.insert(dims.begin(), rows);
  }
  return {type, Tensor(heldTypeOf(type), dims, std::move(bytes))};
}

void requireSuccess(int status, int64_t sample) {
  if (status >= 0) return;
  if (status == backend::kNarrowCoreStatus) {
    throw RunFailed(fmt::format("the model failed with status {}: the core's vector registers are narrower than the "
                                "code needs; compile with the core's own VLEN in --march, as in rv64gcv_zvl128b",
                                status),
                    status);
  }
  const std::string_view cause = status == static_cast<int>(ir::Status::InvalidBranch)
                                     ? "it took a branch that is not valid for the compiled shapes"
                                     : "an index or a length was out of range";
  throw RunFailed(
      fmt::format("the model failed on sample {} with status {}: {}; check the input data", sample, status, cause),
      status);
}

Runner::Runner(std::filesystem::path elf, backend::Manifest manifest, sim::DeviceOptions options, DeviceWrapper wrap)
    : elf_(std::move(elf)),
      manifest_(std::move(manifest)),
      options_(std::move(options)),
      wrap_(std::move(wrap)),
      session_(nullptr, manifest_) {
  connect();
}

void Runner::connect() {
  sim::Connection connection = sim::openConnection(elf_, manifest_, options_);
  session_.moveTo(wrap_ ? wrap_(std::move(connection.device)) : std::move(connection.device));
  connection_ = std::move(connection);
}

sim::Inference Runner::infer(const std::vector<std::optional<Tensor>>& inputs) {
  try {
    return session_.infer(inputs);
  } catch (...) {
    // The connection may be dead, or still at work, so the next run gets a new one.
    session_.moveTo(nullptr);
    connection_.reset();
    throw;
  }
}

RunResult Runner::run(const data::Samples& samples, int64_t mostSamples) {
  if (!connection_) connect();
  RunResult result{.outputs = {}, .samples = std::min(samples.count(), mostSamples), .place = connection_->place};
  result.warnings = samples.warnings();
  const int earlierRestarts = session_.restarts();
  std::vector<std::vector<Tensor>> outputs(manifest_.outputs.size());
  const Target target = targetOf(manifest_);
  int64_t saturatedSamples = 0;
  ProgressBar progress("running", result.samples, options_.listener);
  for (int64_t sample = 0; sample < result.samples; ++sample, progress.advance()) {
    const std::vector<std::optional<Tensor>> inputs = samples.at(sample);
    const sim::Inference inference = infer(inputs);
    for (const std::string& warning : warningsOnFaintInputs(inputs, manifest_)) appendOnce(result.warnings, warning);
    requireSuccess(inference.report.status, sample);
    for (const backend::TensorDescription& slot : manifest_.inputs) {
      const auto isCarried = [&](const std::optional<size_t>& dim) { return dim && manifest_.dims[*dim].carried; };
      if (slot.stateOutput && std::ranges::any_of(slot.axisDims, isCarried)) outputs[*slot.stateOutput].clear();
    }
    for (size_t index = 0; index < outputs.size(); ++index) outputs[index].push_back(inference.outputs[index]);
    for (const std::string& name : inference.clippedInputs) {
      appendOnce(
          result.warnings,
          fmt::format("input \"{}\" has values that Q16.16 cannot hold (NaN, or beyond +-32768), which were saturated; "
                      "scale the data down, or use --precision fixed",
                      printable(name)));
    }
    for (const size_t input : inference.uncalibratedInputs)
      appendOnce(result.warnings, warningOnCalibration(manifest_.inputs[input]));
    saturatedSamples += inference.report.status;
    if (inference.report.status > 0 || !inference.clippedInputs.empty() || !inference.uncalibratedInputs.empty())
      result.status = 1;
    addCost(result, inference.report, target);
  }
  if (saturatedSamples > 0) result.warnings.push_back(warningOnSaturation(manifest_, saturatedSamples, result.samples));
  if (const int restarts = session_.restarts() - earlierRestarts; restarts > 0) {
    result.warnings.push_back(
        fmt::format("the board restarted {} time{}, and the work that it lost was done again; check its power supply",
                    restarts, restarts > 1 ? "s" : ""));
  }
  const auto meanOf = [&](uint64_t total) { return (total + result.samples / 2) / result.samples; };
  result.instructions = meanOf(result.instructions);
  result.busyCycles = meanOf(result.busyCycles);
  result.estimate = estimateOfRun(manifest_, static_cast<int64_t>(result.busyCycles));
  for (uint64_t& count : result.hartInstructions) count = meanOf(count);
  if (result.timing) result.timing->cycles = meanOf(result.timing->cycles);
  for (size_t index = 0; index < outputs.size(); ++index)
    result.outputs.push_back(
        joinSamples(outputs[index], backend::onnxTypeOf(manifest_.outputs[index]), manifest_.outputs[index].name));
  return result;
}

RunResult runFirmware(const std::filesystem::path& elf, const std::vector<data::Feed>& feeds,
                      const sim::DeviceOptions& options, int64_t mostSamples, const DeviceWrapper& wrap) {
  const backend::Manifest manifest = backend::readManifest(elf);
  const data::Samples samples = samplesFor(manifest, feeds);
  return Runner(elf, manifest, options, wrap).run(samples, mostSamples);
}

}  // namespace onnx2rv::driver
