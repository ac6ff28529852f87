#include "driver/size_trial.h"

#include <algorithm>
#include <random>
#include <set>
#include <utility>

#include "driver/calibration.h"
#include "driver/fitting.h"
#include "support/error.h"

namespace onnx2rv::driver {
namespace {

/// What no way of compiling can go below: the layers' weights in flash, and the inputs in RAM.
backend::Footprint leastFootprintOf(const ir::Function& function, const CompileOptions& options) {
  int mostBits = options.precision.integers ? 8 : 32;
  if (options.weights) mostBits = std::min(mostBits, factsOf(options.weights->type).bits);
  backend::Footprint least;
  std::set<std::string_view> stored;  // equal weights are stored once
  for (const ir::BasicBlock& block : function.blocks) {
    for (const ir::Instruction& instruction : block.instructions) {
      const auto* layer = std::get_if<ir::Contraction>(&instruction.operation);
      if (layer == nullptr || !layer->weights.isConstant()) continue;
      const int bits = std::min(factsOf(layer->weights.encoding().storage).bits, mostBits);
      if (stored.insert(layer->weights.stored().sharedBytes().text()).second)
        least.flashBytes += layer->weights.count() * bits / 8;
    }
  }
  for (const ir::Port& input : function.inputs) {
    if (options.import.stream && options.import.stream->input == input.name) continue;
    least.ramBytes += ir::elementCount(input.dims) * (isFloat(input.type) && !options.precision.integers ? 4 : 1);
  }
  return least;
}

/// Sizes hardly depend on the scales, so any samples will do: floats from 0 to 1, and integers of 0 or 1.
std::vector<data::Feed> madeUpSamples(const ir::Function& function) {
  constexpr int64_t kSamples = 4;
  std::minstd_rand random;  // NOLINT(cert-msc32-c,cert-msc51-cpp): the same table every time
  std::vector<data::Feed> feeds;
  for (size_t index = 0; index < function.inputs.size(); ++index) {
    if (std::ranges::find(function.states, index, &ir::StateLink::input) != function.states.end()) continue;
    const ir::Port& input = function.inputs[index];
    ir::Dims dims = input.dims;
    dims.insert(dims.begin(), kSamples);
    std::vector<double> values(ir::elementCount(dims));
    for (double& value : values)
      value = static_cast<double>(isFloat(input.type) ? random() % 1024 : random() % 2 * 1024) / 1024;
    feeds.push_back({input.name, "a made-up sample",
                     ir::Tensor::ofReals(ir::ElementType::Float32, dims, values).converted(input.type)});
  }
  return feeds;
}

}  // namespace

SizeTrial::SizeTrial(frontend::ImportedModel model, CompileOptions options)
    : model_(std::move(model)), options_(std::move(options)), least_(leastFootprintOf(model_.function, options_)) {}

BoardFit SizeTrial::tryOn(const Board& board) {
  using Verdict = BoardFit::Verdict;
  const Precision& precision = options_.precision;
  // The inputs may lie in a further RAM.
  if (board.chip && !(board.chip->moreRam.empty() ? least_ : backend::Footprint{least_.flashBytes}).fits(*board.chip))
    return {precision, Verdict::RuledOut, least_};
  quantizeOnce();
  if (!refusal_.empty()) return {precision, Verdict::Refused, {}, refusal_};
  try {
    const Fitting fitting = generateToFit(model_, board, codeOptionsFor(board, options_), options_);
    const backend::Footprint footprint = board.chip ? fitting.footprint : measure(fitting.compilation, false);
    return {precision,
            fitting.fits() ? Verdict::Fits : Verdict::TooLarge,
            footprint,
            fitting.concession,
            fitting.compilation.manifest.estimate,
            fitting.spentRamBytes};
  } catch (const UserError& error) {
    return {precision, Verdict::Refused, {}, error.what()};
  }
}

void SizeTrial::quantizeOnce() {
  if (std::exchange(isQuantized_, true)) return;
  madeUp_ = lacksCalibration(model_.function, options_);
  if (madeUp_) {
    options_.calibration = madeUpSamples(model_.function);
    // The error on such data says nothing, so nothing is widened for it.
    options_.maxError = INFINITY;
  }
  try {
    model_.function = quantize(model_, options_).function;
  } catch (const UserError& error) {
    if (!madeUp_) throw;
    refusal_ = fmt::format("it needs real data, with --precision {} --calibrate FILE ({})", options_.precision.name(),
                           error.what());
  }
}

}  // namespace onnx2rv::driver
