#include "driver/cli/commands.h"

#include "driver/commands/opt.h"

namespace onnx2rv::driver {

void printJson(const Json& json) { fmt::print("{}", jsonText(json)); }

void printWarnings(const RunResult& result) {
  for (const std::string& warning : result.warnings) printMessage("warning", Colour::Yellow, warning);
}

int execute(const ModelArguments& model, const OptArguments& arguments) {
  const Json report = runPasses(model, arguments);
  if (model.json) printJson(report);
  return 0;
}

int execute(const ModelArguments& model, const Text& text) {
  fmt::print("{}", model.json && !text.isHelp ? jsonText(text.contents) : text.contents);
  return 0;
}

}  // namespace onnx2rv::driver
