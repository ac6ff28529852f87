// A model that a program has opened: it takes tensors by name, and runs one inference at a time.
#pragma once

#include "driver/commands/arguments.h"
#include "driver/running/runner.h"

/// The C API's own name, so that it can hand these out as they are.
struct onnx2rv_tensor {
  std::string name;
  std::string type;
  onnx2rv::ir::Dims shape;
  onnx2rv::Bytes data{};
};

namespace onnx2rv::bindings {

class OpenModel {
 public:
  /// Compiles the model, unless it is an ELF, and starts it.
  OpenModel(const driver::ModelArguments& model, const sim::DeviceOptions& target);

  const backend::Manifest& manifest() const { return runner_.manifest(); }
  /// The tensors' elements stay in place.
  const std::vector<onnx2rv_tensor>& inputs() const { return inputs_; }
  const std::vector<onnx2rv_tensor>& outputs() const { return outputs_; }

  void setInput(const std::string& name, std::string_view type, const ir::Dims& shape, std::span<const std::byte> data);
  driver::RunResult run();
  void reset();

 private:
  void forgetGivenState();

  /// Holds the firmware, which starts again after a failure, whatever has become of the user's file.
  TemporaryFolder folder_;
  driver::Runner runner_;
  std::vector<onnx2rv_tensor> inputs_;
  std::vector<onnx2rv_tensor> outputs_;
  std::vector<data::Feed> feeds_;
};

}  // namespace onnx2rv::bindings
