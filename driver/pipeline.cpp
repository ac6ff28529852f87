#include "driver/pipeline.h"

#include <utility>

#include "driver/calibration.h"
#include "driver/workshop/workshop.h"
#include "ir/error.h"
#include "ir/passes/bands.h"
#include "ir/passes/passes.h"
#include "ir/quantization/quantization.h"
#include "ir/verifier.h"

namespace onnx2rv::driver {
namespace {

using backend::Precision;

backend::Isa isaFor(const Board& board, const CompileOptions& options) {
  const backend::Isa core = backend::Isa::parse(board.march, backend::Isa::Source::Stored);
  if (options.march.empty()) return core.withAbi(options.mabi);
  const backend::Isa isa = backend::Isa::parse(options.march);
  if (board.chip) {
    const std::string lacking = core.firstLackOf(isa);
    require(lacking.empty(), "--march {} needs {}, which {} ({}) lacks; leave --march out", options.march, lacking,
            board.name, board.march);
  }
  return isa.withAbi(options.mabi);
}

backend::Target targetOf(const Board& board, const CompileOptions& options) {
  const backend::Isa isa = isaFor(board, options);
  if (board.chip) {
    require(options.harts <= board.chip->harts, "--harts {}: {} has only {}; ask for fewer, or choose another board",
            options.harts, board.name, board.chip->harts);
  }
  return {isa, options.precision.value_or(isa.floatBytes() > 0 ? Precision::Float32 : Precision::Q16), options.name,
          options.goal, options.harts};
}

std::vector<sim::TensorDescription> tensorsOf(const std::vector<backend::Slot>& slots,
                                              const std::vector<frontend::DataType>& types) {
  std::vector<sim::TensorDescription> tensors;
  for (const auto& [port, storage, offset, bytes, lengthOffsets] : slots) {
    const bool fixedPoint = isFloat(port.type) && isInteger(storage);
    tensors.push_back({port.name, port.dims, std::string(nameOf(types[tensors.size()])), storage, fixedPoint, offset,
                       bytes, lengthOffsets});
    if (port.grid)
      std::tie(tensors.back().scale, tensors.back().zeroPoint) = std::pair(port.grid->scale, port.grid->zero);
  }
  return tensors;
}

sim::Manifest manifestOf(const backend::Program& program, const frontend::ImportedModel& imported,
                         const backend::Target& target, const std::string& board) {
  sim::Manifest manifest{.name = target.name,
                         .board = board,
                         .march = target.isa.name(),
                         .mabi = std::string(target.isa.abi().name),
                         .precision = target.precision == Precision::Q16 ? "q16" : "f32",
                         .macs = program.multiplyAccumulates,
                         .arenaBytes = program.arenaBytes,
                         .stackBytes = program.stackBytes,
                         .weightBytes = program.module.constantBytes(),
                         .inputs = tensorsOf(program.inputs, imported.inputTypes),
                         .outputs = tensorsOf(program.outputs, imported.outputTypes)};
  manifest.harts = target.harts;
  manifest.vlen = 8 * target.isa.vectorBytes();
  for (const backend::DimSlot& slot : program.dims)
    manifest.dims.push_back({slot.dim.name, slot.symbol(), slot.dim.low, slot.dim.high, slot.offset, slot.dim.carried});
  for (size_t index = 0; index < manifest.inputs.size(); ++index)
    manifest.inputs[index].axisDims = program.inputs[index].port.lengths;
  for (const ir::StateLink& state : imported.function.states) manifest.inputs[state.input].stateOutput = state.output;
  for (size_t index = 0; index < manifest.outputs.size(); ++index)
    manifest.outputs[index].sequence = imported.outputSequences[index];
  if (hasQuantizedLayers(imported.function)) {
    manifest.floatPrecision = std::exchange(manifest.precision, "int8");
    for (const ir::Origin& origin : nodesOnFloats(imported.function)) manifest.floatNodes.push_back(origin.name);
  }
  return manifest;
}

/// Streams one chain of layers after another, for as long as that lowers the arena and it is above `enough`.
void lowerPeak(ir::Function& function, backend::Program& program, const backend::Target& target, int64_t enough) {
  constexpr int kMostChains = 4;
  const auto bytesPerElement = [&](ir::ElementType type) {
    return isFloat(type) && target.precision == Precision::Q16 ? 4 : bytesOf(type);
  };
  // One chain may only uncover the next peak, of the same height, so the search goes on past a round without gain.
  std::optional<ir::Function> streamed = function;
  for (int chains = 0; chains < kMostChains && program.arenaBytes > enough; ++chains) {
    streamed = ir::streamAtPeak(*streamed, bytesPerElement);
    if (!streamed) return;
    verify(*streamed);
    backend::Program candidate = backend::generateProgram(*streamed, target);
    if (candidate.arenaBytes <= std::max(enough, program.arenaBytes - program.arenaBytes / 16 - 1))
      std::tie(function, program) = std::pair(*streamed, std::move(candidate));
  }
}

Compilation generate(const frontend::ImportedModel& imported, const Board& board, const backend::Target& target,
                     const ToolChoice& tools, int64_t enoughArena) {
  ir::Function function = imported.function;
  backend::Program program = backend::generateProgram(function, target);
  if (tools.standalone) requireEncodable(program.module);
  if (target.goal.ram) lowerPeak(function, program, target, enoughArena);
  sim::Manifest manifest = manifestOf(program, imported, target, board.name);
  return {std::move(function), std::move(program), std::move(manifest), imported.notes, board, tools};
}

Footprint measure(const Compilation& compilation, bool wholeFirmware) {
  if (!compilation.tools.canAssemble()) return footprintOf(compilation.manifest);
  const Workshop workshop(compilation);
  // The encoder makes only the model's part of a firmware.
  return wholeFirmware && compilation.tools.hasGnuTools() ? workshop.measureFirmware()
                                                          : footprintOf(workshop.manifest());
}

Fitting generateToFit(const frontend::ImportedModel& imported, const Board& board, backend::Target target,
                      const CompileOptions& options) {
  const Chip& chip = *board.chip;
  const backend::Goal wanted = target.goal;
  for (int64_t enoughArena = 0;;) {
    Compilation compilation = generate(imported, board, target, options.tools, enoughArena);
    const Footprint footprint = measure(compilation, options.wholeFirmware);
    if (footprint.fits(chip)) {
      if (describe(target.goal) != describe(wanted)) {
        compilation.notes.push_back(fmt::format("optimised for {}, to fit {}", describe(target.goal), board.name));
      } else if (target.goal != wanted) {
        compilation.notes.push_back(fmt::format("left out Winograd's faster convolutions, to fit {}", board.name));
      }
      return {std::move(compilation), footprint};
    }
    // The larger weights, and the scratch that comes with them, are the first to go.
    if (target.goal == backend::Goal{}) {
      target.goal.plainWeights = true;
      continue;
    }
    const int64_t excess = footprint.ramBytes - chip.ram.bytes;
    const backend::Goal next{.ram = target.goal.ram || excess > 0,
                             .size = target.goal.size || footprint.flashBytes > chip.flash.bytes,
                             .plainWeights = target.goal.plainWeights};
    // Other kernels take another stack, so an arena that seemed enough may not be. The last try holds nothing back.
    const bool heldBack = enoughArena > 0 && excess > 0;
    if (next == target.goal && !heldBack) return {std::move(compilation), footprint};
    if (excess > 0) enoughArena = target.goal.ram ? 0 : std::max<int64_t>(compilation.manifest.arenaBytes - excess, 0);
    target.goal = next;
  }
}

}  // namespace

Compilation compile(frontend::Model model, const CompileOptions& options) {
  const Board board = findBoard(options.board);
  const backend::Target target = targetOf(board, options);
  frontend::ImportedModel imported = frontend::importModel(std::exchange(model, {}), options.import);
  imported.notes.insert(imported.notes.begin(), target.isa.notes().begin(), target.isa.notes().end());
  imported.function = ir::optimize(ir::withPortGrids(std::move(imported.function)));
  if (options.int8) imported.function = quantizeModel(imported, options);
  if (!board.chip) return generate(imported, board, target, options.tools, 0);
  auto [compilation, footprint] = generateToFit(imported, board, target, options);
  if (!footprint.fits(*board.chip)) throw UserError(describeMisfit(footprint, compilation));
  return std::move(compilation);
}

Fitting tryToFit(const frontend::ImportedModel& optimized, const CompileOptions& options) {
  const Board board = findBoard(options.board);
  const backend::Target target = targetOf(board, options);
  if (board.chip) return generateToFit(optimized, board, target, options);
  Compilation compilation = generate(optimized, board, target, options.tools, 0);
  const Footprint footprint = measure(compilation, false);
  return {std::move(compilation), footprint};
}

}  // namespace onnx2rv::driver
