#include "driver/commands/shared.h"
#include "driver/graph/drawing.h"
#include "driver/graph/text.h"
#include "driver/inspection/reports.h"
#include "driver/terminal.h"
#include "sim/files.h"

namespace onnx2rv::driver {
namespace {

/// Empty for the report.
std::string graphFormatFor(const InspectArguments& arguments) {
  if (!arguments.graph.empty() || arguments.output.empty()) return arguments.graph;
  const std::string extension = arguments.output.extension().string();
  if (extension == ".dot" || extension == ".json" || extension == ".svg") return extension.substr(1);
  throw UsageError(
      fmt::format("-o {}: name the drawing's format with --graph dot|json|svg", arguments.output.string()));
}

void drawGraph(const Inspection& inspection, const std::string& format, const std::filesystem::path& output,
               bool json) {
  const std::string text = format == "dot" ? graphDot(inspection.model, inspection.survey)
                           : format == "svg"
                               ? graphSvg(inspection.model, {}, inspection.survey)
                               : graphJson(inspection).dump(2, ' ', true, Json::error_handler_t::replace) + "\n";
  if (output.empty()) {
    json&& format != "json" ? printJson({{"format", format}, {"graph", text}}) : fmt::print("{}", text);
    return;
  }
  const sim::TemporaryFolder folder;
  sim::writeFile(folder / "graph", text);
  sim::publishFile(folder / "graph", output);
  if (json) printJson({{"format", format}, {"file", output.string()}});
}

}  // namespace

int inspectCommand(const ModelArguments& model, const InspectArguments& arguments) {
  const std::string format = graphFormatFor(arguments);
  std::error_code error;
  const std::filesystem::path path = is_directory(model.path, error) ? model.path / "model.onnx" : model.path;
  require(!equivalent(path, arguments.output, error), "-o {} is the model itself; choose another name",
          arguments.output.string());
  findBoard(model.options.board);  // a mistyped name is an error even where no board is tried
  const frontend::Model source = readModel(path, model);
  const CompileOptions options = optionsFor(source, model);
  Inspection inspection = inspect(source, options.import);
  for (const std::string& text : inspection.survey.notes) note("{}", wellFormed(text));
  if (!format.empty()) {
    drawGraph(inspection, format, arguments.output, model.json);
    return 0;
  }
  if (!model.json) {
    fmt::print("{}\n", printable(path.string()));
    printInspection(inspection);
    std::fflush(stdout);
  }
  if (inspection.survey.blockers.empty() && !arguments.skipBoards)
    inspection.boards = findBoardFits(source, options, !model.hasBoard);
  if (model.json) printJson(inspectionJson(inspection));
  if (!model.json && inspection.boards) printBoardFits(*inspection.boards);
  return 0;
}

}  // namespace onnx2rv::driver
