#include "ir/quantization/samples.h"

#include <algorithm>

#include "ir/arguments.h"
#include "support/error.h"
#include "support/os/terminal.h"

namespace onnx2rv::ir {
namespace {

/// Returns how many values a run may compute: twice those of the loops whose trip counts are known, and many more.
double mostValuesOf(const Function& function) {
  constexpr double kInOtherLoops = 1e6;
  const std::vector<double> runs = runsOfBlocks(function);
  const double busiest = std::ranges::max(runs);
  double values = kInOtherLoops;
  for (const BasicBlock& block : function.blocks)
    values += 2 * busiest * static_cast<double>(block.parameters.size() + block.instructions.size());
  return values;
}

}  // namespace

Sample runSample(const Function& function, const Sample& arguments, const Observer& observer) {
  // A loop whose end the data decides may never end, above all on made-up samples.
  double valuesLeft = mostValuesOf(function);
  const Observer counting = [&](const Value& value, const Tensor& contents) {
    require(--valuesLeft > 0,
            "a loop of the model does not end on a calibration sample; give samples on which it does");
    if (observer) observer(value, contents);
  };
  Interpretation outcome = interpret(function, arguments, counting, Pace::InBulk);
  return outcome.status >= Status::Done ? std::move(outcome.values) : Sample();
}

Runs runSamples(const Function& function, const std::vector<Sample>& samples, const Observer& observer,
                const std::string& label, const Listener& listener) {
  ProgressBar progress(label, std::ssize(samples), listener);
  Runs runs;
  for (Sample arguments : samples) {
    if (!runs.returned.empty() && !runs.returned.back().empty()) carryState(function, runs.returned.back(), arguments);
    runs.returned.push_back(runSample(function, arguments, observer));
    runs.arguments.push_back(std::move(arguments));
    progress.advance();
  }
  return runs;
}

}  // namespace onnx2rv::ir
