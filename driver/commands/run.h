// The work of `run`.
#pragma once

#include "driver/commands/run_summary.h"
#include "driver/layers/probing.h"

namespace onnx2rv::driver {

/// A trace shows this many values of each node.
constexpr int64_t kTracedValues = 6;

struct RankedClass {
  int64_t number;
  std::string name;
  double score;
};
/// The classes are listed by output and by sample, the best first. An output that is not ranked has none.
using Rankings = std::vector<std::vector<std::vector<RankedClass>>>;

struct RunOutcome {
  backend::Manifest manifest;
  RunResult result;
  std::vector<NodeOutput> trace{};
  /// The samples' names, from the first input that came from a folder.
  std::vector<std::string> sampleNames{};
  Rankings rankings{};
};

/// Runs a model or an ELF on the data files, and writes the files of its outputs.
RunOutcome runFiles(const ModelArguments& model, const RunArguments& arguments, const RunWatcher& afterRun);

Json jsonOf(const RunOutcome& outcome);

}  // namespace onnx2rv::driver
