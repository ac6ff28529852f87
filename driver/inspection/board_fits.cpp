#include "driver/inspection/board_fits.h"

#include <random>
#include <set>
#include <utility>

#include "driver/calibration.h"
#include "driver/terminal.h"
#include "ir/error.h"
#include "ir/passes/passes.h"
#include "ir/quantization/quantization.h"

namespace onnx2rv::driver {
namespace {

using Verdict = BoardFit::Verdict;

/// What no way of compiling can go below: the layers' weights in flash, and the inputs in RAM.
Footprint leastFootprintOf(const ir::Function& function, bool int8) {
  const auto bytesFor = [&](ir::ElementType type, int64_t count) { return count * (isFloat(type) && !int8 ? 4 : 1); };
  Footprint least;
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
std::vector<Feed> madeUpSample(const ir::Function& function) {
  std::minstd_rand random;  // NOLINT(cert-msc32-c,cert-msc51-cpp): the same table every time
  std::vector<Feed> feeds;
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
  PrecisionTrial(const frontend::ImportedModel& model, CompileOptions options, const std::string& precision)
      : model_(model),
        options_(std::move(options)),
        precision_(precision),
        least_(leastFootprintOf(model.function, precision == "int8")) {
    if (precision == "f32") options_.precision = backend::Precision::Float32;
    if (precision == "q16") options_.precision = backend::Precision::Q16;
    mustQuantize_ = precision == "int8" && !(options_.calibration.empty() && hasQuantizedLayers(model.function));
  }

  bool madeUpCalibration() const { return madeUp_; }

  BoardFit tryOn(const Board& board, const std::string& nameOrFile) {
    if (board.chip && !least_.fits(*board.chip)) return {precision_, Verdict::RuledOut, least_};
    if (std::exchange(mustQuantize_, false)) quantize();
    if (!refusal_.empty()) return {precision_, Verdict::Refused, {}, refusal_};
    options_.board = nameOrFile;
    try {
      const auto [compilation, footprint] = tryToFit(model_, options_);
      const bool gaveWay = compilation.notes.size() > model_.notes.size();
      return {precision_, !board.chip || footprint.fits(*board.chip) ? Verdict::Fits : Verdict::TooLarge, footprint,
              gaveWay ? compilation.notes.back() : ""};
    } catch (const UserError& error) {
      return {precision_, Verdict::Refused, {}, error.what()};
    }
  }

 private:
  void quantize() {
    madeUp_ = options_.calibration.empty();
    if (madeUp_) options_.calibration = madeUpSample(model_.function);
    try {
      model_.function = quantizeModel(model_, options_);
    } catch (const UserError& error) {
      if (!madeUp_) throw;
      refusal_ = fmt::format("it needs real data, with --precision int8 --calibrate FILE ({})", error.what());
    }
  }

  frontend::ImportedModel model_;
  CompileOptions options_;
  std::string precision_;
  Footprint least_;
  bool mustQuantize_ = false;
  bool madeUp_ = false;
  std::string refusal_;
};

std::vector<std::string> precisionsFor(const ir::Function& function, const CompileOptions& options) {
  if (options.int8 || hasQuantizedLayers(function)) return {"int8"};
  if (options.precision) return {options.precision == backend::Precision::Q16 ? "q16" : "f32"};
  return {"f32", "q16", "int8"};
}

}  // namespace

BoardFits findBoardFits(const frontend::Model& model, const CompileOptions& options, bool everyChip) {
  BoardFits table{.rows = {}, .tools = options.tools};
  for (Board& board : everyChip ? builtInBoards() : std::vector{findBoard(options.board)}) {
    if (board.chip || !everyChip) table.rows.push_back({std::move(board)});
  }
  std::ranges::stable_sort(table.rows, {},
                           [](const BoardFits::Row& row) { return row.board.chip ? row.board.chip->ram.bytes : 0; });
  frontend::ImportedModel imported = frontend::importModel(model, options.import);
  imported.function = ir::optimize(ir::withPortGrids(std::move(imported.function)));
  const std::vector<std::string> precisions = precisionsFor(imported.function, options);
  ProgressBar progress("compiling for each board", std::ssize(precisions) * std::ssize(table.rows), options.listener);
  for (const std::string& precision : precisions) {
    PrecisionTrial trial(imported, options, precision);
    for (auto& [board, fits] : table.rows) {
      fits.push_back(trial.tryOn(board, everyChip ? board.name : options.board));
      progress.advance();
    }
    table.madeUpCalibration = table.madeUpCalibration || trial.madeUpCalibration();
  }
  return table;
}

}  // namespace onnx2rv::driver
