// Compiled code, running in QEMU.
#pragma once

#include <memory>
#include <ostream>
#include <string>
#include <vector>

#include "driver/workshop/workshop.h"
#include "sim/session.h"

namespace onnx2rv::tests {

using backend::Precision;

/// What a parameterised test runs on.
struct Core {
  std::string march;
  Precision precision;
  /// Of QEMU's vector registers, if wider than the ISA promises.
  int vectorBits = 0;

  driver::CompileOptions options() const { return {.march = march, .precision = precision}; }
};

/// Such as "rv32imac_q16", which is also the name of the test's instance.
std::ostream& operator<<(std::ostream& stream, const Core& core);

class Emulated {
 public:
  explicit Emulated(const driver::Compilation& compilation, int vectorBits = 0);
  Emulated(const frontend::Model& model, const Core& core)
      : Emulated(driver::compile(model, core.options()), core.vectorBits) {}
  /// The function goes to the backend as it is, without the passes.
  Emulated(const ir::Function& function, const Core& core);

  /// The arena is filled with rubbish first, so that code which reads what it has not written goes wrong.
  sim::Inference run(const std::vector<ir::Tensor>& inputs);

 private:
  driver::Workshop workshop_;
  std::unique_ptr<sim::Device> device_;
};

}  // namespace onnx2rv::tests
