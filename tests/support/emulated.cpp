#include "tests/support/emulated.h"

#include "ir/verifier.h"
#include "sim/qemu.h"

namespace onnx2rv::tests {
namespace {

constexpr double kTimeoutSeconds = 120;

std::vector<sim::TensorDescription> describe(const std::vector<backend::Slot>& slots) {
  std::vector<sim::TensorDescription> tensors;
  tensors.reserve(slots.size());
  for (const backend::Slot& slot : slots) {
    tensors.push_back({slot.port.name, slot.port.dims, std::string(nameOf(slot.port.type)), slot.storage,
                       slot.storage != slot.port.type, slot.offset, slot.bytes, slot.lengthOffsets});
  }
  return tensors;
}

driver::Compilation compileFunction(const ir::Function& function, const Core& core) {
  ir::verify(function);
  const backend::Isa isa = backend::Isa::parse(core.march);
  backend::Program program = backend::generateProgram(function, {isa, core.precision});
  sim::Manifest manifest{.name = "net",
                         .board = "qemu-virt",
                         .march = core.march,
                         .mabi = std::string(isa.abi().name),
                         .precision = core.precision == Precision::Q16 ? "q16" : "f32",
                         .arenaBytes = program.arenaBytes,
                         .stackBytes = program.stackBytes,
                         .inputs = describe(program.inputs),
                         .outputs = describe(program.outputs)};
  return {function, std::move(program), std::move(manifest), {}, driver::findBoard("qemu-virt")};
}

}  // namespace

std::ostream& operator<<(std::ostream& stream, const Core& core) {
  return stream << core.march << (core.precision == Precision::Q16 ? "_q16" : "_f32")
                << (core.vectorBits > 0 ? fmt::format("_vlen{}", core.vectorBits) : "");
}

Emulated::Emulated(const driver::Compilation& compilation, int vectorBits) : workshop_(compilation) {
  const backend::Isa isa = compilation.program.module.isa();
  device_ = sim::startQemu(workshop_.buildFirmware(),
                           {compilation.board.name == "linux" ? sim::Platform::Linux : sim::Platform::Virt, isa.xlen(),
                            [isa](std::string_view extension) { return isa.has(extension); }, kTimeoutSeconds,
                            std::max(vectorBits, 8 * isa.vectorBytes()), compilation.manifest.harts});
}

Emulated::Emulated(const ir::Function& function, const Core& core)
    : Emulated(compileFunction(function, core), core.vectorBits) {}

sim::Inference Emulated::run(const std::vector<ir::Tensor>& inputs) {
  // This byte makes a huge number in every format.
  device_->write(0, Bytes(workshop_.manifest().arenaBytes, std::byte{0x7b}));
  device_->reset();
  return sim::infer(*device_, workshop_.manifest(), {inputs.begin(), inputs.end()});
}

}  // namespace onnx2rv::tests
