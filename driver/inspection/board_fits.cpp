#include "driver/inspection/board_fits.h"

#include <algorithm>
#include <random>
#include <set>
#include <utility>

#include "driver/calibration.h"
#include "driver/fitting.h"
#include "support/error.h"
#include "support/os/terminal.h"

namespace onnx2rv::driver {
namespace {

using Verdict = BoardFit::Verdict;

/// What no way of compiling can go below: the layers' weights in flash, and the inputs in RAM.
backend::Footprint leastFootprintOf(const ir::Function& function, bool isQuantized) {
  const auto bytesFor = [&](ir::ElementType type, int64_t count) {
    return count * (isFloat(type) && !isQuantized ? 4 : 1);
  };
  backend::Footprint least;
  std::set<std::string_view> stored;  // equal weights are stored once
  for (const ir::BasicBlock& block : function.blocks) {
    for (const ir::Instruction& instruction : block.instructions) {
      const auto* layer = std::get_if<ir::Contraction>(&instruction.operation);
      if (layer == nullptr || !layer->weights.isConstant()) continue;
      const std::span<const std::byte> bytes = layer->weights.constant().bytes();
      if (stored.emplace(reinterpret_cast<const char*>(bytes.data()), bytes.size()).second)
        least.flashBytes += bytesFor(layer->weights.type(), layer->weights.count());
    }
  }
  for (const ir::Port& input : function.inputs) least.ramBytes += bytesFor(input.type, ir::elementCount(input.dims));
  return least;
}

/// Sizes hardly depend on the scales, so any sample will do: floats from 0 to 1, and integers of 0.
std::vector<data::Feed> madeUpSample(const ir::Function& function) {
  std::minstd_rand random;  // NOLINT(cert-msc32-c,cert-msc51-cpp): the same table every time
  std::vector<data::Feed> feeds;
  for (const ir::Port& input : function.inputs) {
    std::vector<double> values(ir::elementCount(input.dims));
    for (double& value : values) value = isFloat(input.type) ? static_cast<double>(random() % 1024) / 1024 : 0;
    feeds.push_back({input.name, "a made-up sample",
                     ir::Tensor::ofReals(ir::ElementType::Float32, input.dims, values).converted(input.type)});
  }
  return feeds;
}

/// One column of the table.
class PrecisionTrial {
 public:
  PrecisionTrial(const frontend::ImportedModel& model, CompileOptions options, const Precision& precision)
      : model_(model),
        options_(std::move(options)),
        precision_(precision),
        least_(leastFootprintOf(model.function, precision.integers.has_value())) {
    options_.precision = precision;
    mustQuantize_ = precision.integers && !(options_.calibration.empty() && hasQuantizedLayers(model.function));
  }

  bool madeUpCalibration() const { return madeUp_; }

  BoardFit tryOn(const Board& board) {
    if (board.chip && !least_.fits(*board.chip)) return {precision_, Verdict::RuledOut, least_};
    if (std::exchange(mustQuantize_, false)) quantize();
    if (!refusal_.empty()) return {precision_, Verdict::Refused, {}, refusal_};
    try {
      const Fitting fitting = generateToFit(model_, board, codeOptionsFor(board, options_), options_);
      const backend::Footprint footprint = board.chip ? fitting.footprint : measure(fitting.compilation, false);
      return {precision_, fitting.fits() ? Verdict::Fits : Verdict::TooLarge, footprint, fitting.concession};
    } catch (const UserError& error) {
      return {precision_, Verdict::Refused, {}, error.what()};
    }
  }

 private:
  void quantize() {
    madeUp_ = options_.calibration.empty();
    if (madeUp_) options_.calibration = madeUpSample(model_.function);
    try {
      model_.function = driver::quantize(model_, options_);
    } catch (const UserError& error) {
      if (!madeUp_) throw;
      refusal_ = fmt::format("it needs real data, with --precision int8 --calibrate FILE ({})", error.what());
    }
  }

  frontend::ImportedModel model_;
  CompileOptions options_;
  Precision precision_;
  backend::Footprint least_;
  bool mustQuantize_ = false;
  bool madeUp_ = false;
  std::string refusal_;
};

std::vector<Precision> precisionsFor(const ir::Function& function, const CompileOptions& options) {
  if (hasQuantizedLayers(function)) return {{options.precision.floats, ir::DataType::Int8}};
  if (options.precision.floats != nullptr || options.precision.integers) return {options.precision};
  return allPrecisions();
}

}  // namespace

BoardFits findBoardFits(const frontend::ImportedModel& optimized, const CompileOptions& options, bool everyChip) {
  BoardFits table{.rows = {}, .tools = options.tools};
  for (Board& board : everyChip ? builtInBoards() : std::vector{findBoard(options.board)}) {
    if (board.chip || !everyChip) table.rows.push_back({std::move(board)});
  }
  std::ranges::stable_sort(table.rows, {},
                           [](const BoardFits::Row& row) { return row.board.chip ? row.board.chip->ram.bytes : 0; });
  const std::vector<Precision> precisions = precisionsFor(optimized.function, options);
  ProgressBar progress("compiling for each board", std::ssize(precisions) * std::ssize(table.rows), options.listener);
  for (const Precision& precision : precisions) {
    PrecisionTrial trial(optimized, options, precision);
    for (auto& [board, fits] : table.rows) {
      fits.push_back(trial.tryOn(board));
      progress.advance();
    }
    table.madeUpCalibration = table.madeUpCalibration || trial.madeUpCalibration();
    if (precision.floats != nullptr && precision.floats != options.precision.floats)
      std::ranges::copy(precision.floats->warningsFor(optimized.function), std::back_inserter(table.limits));
  }
  return table;
}

}  // namespace onnx2rv::driver
