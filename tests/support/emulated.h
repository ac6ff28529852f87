// Compiled code, running in QEMU.
#pragma once

#include <memory>
#include <ostream>
#include <string>
#include <vector>

#include "backend/link/linker.h"
#include "driver/pipeline.h"
#include "sim/session.h"

namespace onnx2rv::tests {

constexpr std::string_view kFixed = "fixed";
constexpr std::string_view kQ16 = "q16";
constexpr std::string_view kFloat32 = "f32";

/// What a parameterised test runs on.
struct Machine {
  std::string march;
  std::string_view precision;
  /// Of QEMU's vector registers, if wider than the ISA promises.
  int vectorBits = 0;

  driver::CompileOptions options() const { return {.march = march, .precision = driver::precisionNamed(precision)}; }
};

/// Such as "rv32imac_q16", which is also the name of the test's instance.
std::ostream& operator<<(std::ostream& stream, const Machine& core);

class Emulated {
 public:
  explicit Emulated(const driver::Compilation& compilation, int vectorBits = 0);
  Emulated(const frontend::Model& model, const Machine& core)
      : Emulated(driver::compile(model, core.options()), core.vectorBits) {}
  /// The function goes to the backend as it is, without the passes.
  Emulated(const ir::Function& function, const Machine& core);

  /// The arena is filled with rubbish first, so that code which reads what it has not written goes wrong.
  sim::Inference run(const std::vector<ir::Tensor>& inputs);

 private:
  backend::Linker linker_;
  std::unique_ptr<sim::Device> device_;
};

}  // namespace onnx2rv::tests
