// From a model to RISC-V assembly. No outside tool is needed up to here, except to measure the code for a chip.
#pragma once

#include <optional>
#include <string>

#include "backend/program.h"
#include "driver/boards.h"
#include "driver/data/samples.h"
#include "driver/listener.h"
#include "driver/workshop/tool_choice.h"
#include "frontend/files/image.h"
#include "frontend/importer.h"
#include "sim/manifest.h"

namespace onnx2rv::driver {

struct CompileOptions {
  /// A name, or a board file.
  std::string board{kDefaultBoard};
  /// Whether a whole firmware must fit the board, or only the model.
  bool wholeFirmware = true;
  /// Empty for the board's own.
  std::string march{};
  /// Empty for the ISA's usual one.
  std::string mabi{};
  /// Nothing for f32 with an FPU, and q16 without.
  std::optional<backend::Precision> precision{};
  std::string name = "net";
  frontend::ImportOptions import{};
  backend::Goal goal{};
  /// Whether to quantise a float model, with these samples, and all but the layers of these nodes.
  bool int8 = false;
  std::vector<Feed> calibration{};
  std::vector<std::string> keep{};
  int harts = 1;
  /// For the images among any of the data files.
  frontend::Normalization normalization{};
  Listener listener{};
  ToolChoice tools{};
};

struct Compilation {
  /// After the passes.
  ir::Function function;
  backend::Program program;
  sim::Manifest manifest;
  std::vector<std::string> notes;
  Board board;
  ToolChoice tools{};
};

struct Footprint {
  int64_t flashBytes = 0;
  /// The stack included.
  int64_t ramBytes = 0;

  bool fits(const Chip& chip) const { return flashBytes <= chip.flash.bytes && ramBytes <= chip.ram.bytes; }
};

struct Fitting {
  Compilation compilation;
  Footprint footprint;
};

/// For a chip, speed gives way as far as its memory demands; a model that still does not fit is refused.
/// Move the model in, and each of its weights is freed once the passes have replaced it.
Compilation compile(frontend::Model model, const CompileOptions& options);
/// The same from after the passes, except that a model which does not fit comes back as small as it was made.
Fitting tryToFit(const frontend::ImportedModel& optimized, const CompileOptions& options);

}  // namespace onnx2rv::driver
