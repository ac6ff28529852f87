// `--print-after`: showing the IR as the steps of the pipeline leave it.
#pragma once

#include "driver/compilation.h"
#include "ir/memory/plan.h"

namespace onnx2rv::driver {

/// These are the names of the steps that are no rows of the table of passes.
constexpr std::string_view kImportStep = "import";
constexpr std::string_view kCalibrateStep = "calibrate";
constexpr std::string_view kStreamStep = "stream-hops";
constexpr std::string_view kEncodeStep = "assign-encodings";
constexpr std::string_view kRewriteStep = "rewrite-for-format";
constexpr std::string_view kPlanStep = "plan-memory";

/// Returns each pass's name once, in the order of the table.
std::vector<std::string> passNames();
/// Returns all that `--print-after` takes.
std::vector<std::string> traceableSteps();

class IrTrace {
 public:
  /// This one shows nothing.
  IrTrace() = default;
  explicit IrTrace(const CompileOptions& options) : steps_(options.printAfter), listener_(options.listener) {}

  void operator()(std::string_view step, const ir::Function& function) const;
  /// Shows the function with the place of each value in the arena.
  void showPlan(const ir::Function& function, const ir::MemoryPlan& plan) const;

 private:
  bool wants(std::string_view step) const;

  std::vector<std::string> steps_;
  Listener listener_;
};

}  // namespace onnx2rv::driver
