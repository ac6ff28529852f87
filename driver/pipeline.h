// Compiles a model to RISC-V assembly. No outside tool is needed up to here, except to measure the code for a chip.
#pragma once

#include "backend/jobs/jobs.h"
#include "driver/compilation.h"
#include "driver/trace.h"
#include "ir/quantization/quantizer.h"

namespace onnx2rv::driver {

/// Speed gives way as far as a chip's memory or `maxRam` demands, and a model that still does not fit is refused.
/// Move the model in, and each of its weights is freed once the passes have replaced it.
Compilation compile(frontend::Model model, const CompileOptions& options);

/// The rest are the steps of `compile`, for those who need only some of them.
backend::CodeOptions codeOptionsFor(const Board& board, const CompileOptions& options);
frontend::SignalFormat signalFormatFor(const Board& board, const CompileOptions& options);
frontend::ImportedModel importAndOptimize(frontend::Model model, const CompileOptions& options, const Board& board);
/// Returns the function as it is unless the options ask for integers or for narrow weights.
ir::QuantizedFunction quantize(const frontend::ImportedModel& optimized, const CompileOptions& options);

struct GeneratedCode {
  ir::Function function;
  backend::Program program;
};

/// When optimising for RAM, it stops once the arena is no larger than `enoughArena`.
GeneratedCode generateCode(ir::Function optimized, const backend::CodeOptions& options, const IrTrace& trace = {},
                           int64_t enoughArena = 0);
/// Does the last part of that, for a function that it has given back.
GeneratedCode generateProgram(const ir::Function& encoded, const backend::CodeOptions& options,
                              const IrTrace& trace = {});

}  // namespace onnx2rv::driver
