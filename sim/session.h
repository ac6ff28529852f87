// Inference on a device, in terms of tensors as the model sees them.
#pragma once

#include <map>
#include <memory>
#include <optional>
#include <vector>

#include <deque>
#include "backend/link/manifest.h"
#include "sim/device.h"
#include "support/bytes.h"

namespace onnx2rv::sim {

struct Inference {
  /// The outputs have their run-time lengths, and there are none after an error. Q16.16 comes back as float64, which
  /// holds it exactly.
  std::vector<ir::Tensor> outputs;
  RunReport report;
  /// The inputs that held a value which Q16.16 cannot.
  std::vector<std::string> clippedInputs;
  /// These are the positions of the inputs that lay far outside their calibrated ranges.
  std::vector<size_t> uncalibratedInputs;
};

struct Stored {
  ir::Tensor values;
  /// Whether there was a value that Q16.16 cannot hold.
  bool clipped = false;
};

/// `values` as the arena holds them in `slot`.
Stored toStored(const ir::Tensor& values, const backend::TensorDescription& slot);
/// What to write at which offsets of the arena to give an input these values: they, and the dims that their shape sets.
std::map<int64_t, Bytes> writesFor(const ir::Tensor& stored, const backend::TensorDescription& slot,
                                   const backend::Manifest& manifest);

/// An input that is left out keeps what the arena holds, as state does. The others have shapes that their slots allow,
/// and their types, with any float type for Q16.16 and for quantised floats.
Inference infer(Device& device, const backend::Manifest& manifest,
                const std::vector<std::optional<ir::Tensor>>& inputs);

/// A series of inferences that starts from `net_reset`. It keeps a copy of the streaming state, so that a device that
/// restarts midway gives the same outputs as one that does not.
class Session {
 public:
  Session(std::unique_ptr<Device> device, backend::Manifest manifest);

  Inference infer(const std::vector<std::optional<ir::Tensor>>& inputs);
  /// Starts from `net_reset` again.
  void reset();
  /// Goes on with the same state on another device.
  void moveTo(std::unique_ptr<Device> device);
  int restarts() const { return restarts_; }

 private:
  /// The state's tensors are keyed by offset in the arena.
  using State = std::map<int64_t, Bytes>;

  Inference attempt(const std::vector<std::optional<ir::Tensor>>& inputs);

  std::unique_ptr<Device> device_;
  backend::Manifest manifest_;
  /// The state after the last inference that succeeded.
  State state_;
  /// A stream's rings are made again from the hops that are still inside its window.
  std::deque<std::vector<std::optional<ir::Tensor>>> recentInputs_;
  bool deviceHoldsState_ = false;
  int restarts_ = 0;
};

}  // namespace onnx2rv::sim
