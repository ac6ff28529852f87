#include "driver/running/trial_run.h"

#include "backend/link/linker.h"
#include "driver/pipeline.h"
#include "driver/running/runner.h"

namespace onnx2rv::driver {
namespace {

constexpr int64_t kTrialLength = 8;
constexpr double kTrialSeconds = 30;

frontend::Model doublingModel() {
  frontend::Model model;
  model.opsets = {{"", 20}};
  model.graph.inputs = {{"x", ir::DataType::Float32, std::vector<frontend::Dimension>{{kTrialLength}}}};
  model.graph.nodes = {{.opType = "Add", .name = "twice", .inputs = {"x", "x"}, .outputs = {"y"}}};
  model.graph.outputs = {{"y"}};
  return model;
}

}  // namespace

TrialRun tryQemu(sim::Platform platform, int xlen, const std::string& toolPrefix) {
  std::vector<std::string> unheardNotes;
  CompileOptions options;
  options.board = platform == sim::Platform::Linux ? "linux" : kDefaultBoard;
  options.march = xlen == 32 ? "rv32imac" : "rv64gc";
  options.listener = Listener(unheardNotes);
  options.tools.prefix = toolPrefix;
  const backend::Linker linker = linkerFor(compile(doublingModel(), options));

  const ir::Tensor input = generateTensor(ir::ElementType::Float32, {kTrialLength},
                                          [](int64_t index) { return ir::Number{.real = static_cast<double>(index)}; });
  sim::DeviceOptions target;
  target.timeoutSeconds = kTrialSeconds;
  target.listener = options.listener;
  const RunResult result = runFirmware(linker.buildFirmware(), {{"x", "the trial's input", input}}, target);
  for (int64_t index = 0; index < kTrialLength; ++index) {
    require(result.outputs.at(0).values.real(index) == 2 * input.real(index),
            "a trial model gives wrong outputs in {}; install QEMU and the cross tools again",
            sim::emulatorFor(platform, xlen).string());
  }
  return {.countsInstructions = result.instructions > 0, .loadsPlugin = !result.hartInstructions.empty()};
}

}  // namespace onnx2rv::driver
