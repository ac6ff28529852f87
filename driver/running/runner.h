// Runs a firmware on the samples that a user's files hold.
#pragma once

#include <filesystem>
#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "data/samples.h"
#include "sim/connection.h"
#include "sim/session.h"
#include "support/error.h"

namespace onnx2rv::driver {

struct RunResult {
  /// The outputs are in the model's own types, with the samples joined along the first axis. Of state that grows, only
  /// the last.
  std::vector<ir::TypedTensor> outputs;
  int64_t samples = 0;
  sim::Place place{};
  /// The mean for one inference; 0 where nothing can count them.
  uint64_t instructions = 0;
  /// Each hart's share of the instructions, where QEMU's plugin saw the run.
  std::vector<uint64_t> hartInstructions{};
  /// The model of a pipeline gives this for the slowest hart. It is 0 unless QEMU's plugin saw the run.
  uint64_t busyCycles = 0;
  /// This adds the stalls to those cycles. Without them it is the compiler's own estimate.
  backend::TimeEstimate estimate{};
  /// The mean, too, where a board's own image ran.
  std::optional<sim::Timing> timing{};
  uint64_t stackBytes = 0;
  /// 1 if a value left the range that the model was built for, an input included. A run that fails throws instead.
  int status = 0;
  std::vector<std::string> warnings{};

  bool isTraced() const { return busyCycles > 0; }
};

/// `net_run` returned an error.
class RunFailed : public UserError {
 public:
  RunFailed(const std::string& message, int status) : UserError(message), status_(status) {}
  int status() const { return status_; }

 private:
  int status_;
};

data::Samples samplesFor(const backend::Manifest& manifest, const std::vector<data::Feed>& feeds);

/// Throws RunFailed for a negative status.
void requireSuccess(int status, int64_t sample);
/// Along the first axis. `name` is the output's.
ir::TypedTensor joinSamples(const std::vector<ir::Tensor>& samples, ir::DataType type, const std::string& name);

/// Stands between the runner and the device, to watch it.
using DeviceWrapper = std::function<std::unique_ptr<sim::Device>(std::unique_ptr<sim::Device>)>;

/// Keeps a firmware running, so that its state carries over. A run that fails leaves the state as it was.
class Runner {
 public:
  /// The file must stay while this does.
  Runner(std::filesystem::path elf, backend::Manifest manifest, sim::DeviceOptions options, DeviceWrapper wrap = {});

  const backend::Manifest& manifest() const { return manifest_; }
  RunResult run(const data::Samples& samples, int64_t mostSamples = INT64_MAX);
  /// Clears the state.
  void reset() { session_.reset(); }

 private:
  void connect();
  sim::Inference infer(const std::vector<std::optional<ir::Tensor>>& inputs);

  std::filesystem::path elf_;
  backend::Manifest manifest_;
  sim::DeviceOptions options_;
  DeviceWrapper wrap_;
  /// The connection's device is with the session.
  std::optional<sim::Connection> connection_;
  sim::Session session_;
};

RunResult runFirmware(const std::filesystem::path& elf, const std::vector<data::Feed>& feeds,
                      const sim::DeviceOptions& options, int64_t mostSamples = INT64_MAX,
                      const DeviceWrapper& wrap = {});

}  // namespace onnx2rv::driver
