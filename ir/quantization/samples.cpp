#include "ir/quantization/samples.h"

#include "ir/arguments.h"
#include "support/os/terminal.h"

namespace onnx2rv::ir {

Sample runSample(const Function& function, const Sample& arguments, const Observer& observer) {
  Interpretation outcome = interpret(function, arguments, observer, Pace::InBulk);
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
