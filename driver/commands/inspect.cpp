#include "driver/commands/shared.h"
#include "driver/graph/drawing.h"
#include "driver/graph/text.h"
#include "driver/inspection/reports.h"
#include "driver/terminal.h"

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

std::filesystem::path fileToInspect(const ModelArguments& model, const InspectArguments& arguments) {
  std::error_code error;
  std::filesystem::path path = is_directory(model.path, error) ? model.path / "model.onnx" : model.path;
  require(!equivalent(path, arguments.output, error), "-o {} is the model itself; choose another name",
          arguments.output.string());
  findBoard(model.options.board);  // a mistyped name is an error even where no board is tried
  return path;
}

class Inspector {
 public:
  Inspector(const ModelArguments& model, const InspectArguments& arguments)
      : model_(model),
        arguments_(arguments),
        format_(graphFormatFor(arguments)),
        path_(fileToInspect(model, arguments)),
        source_(readModel(path_, model)),
        options_(optionsFor(source_, model)),
        inspection_(inspect(source_, options_.import)) {
    // A mistyped ISA is an error even where no board is tried.
    if (!options_.march.empty()) {
      const backend::Isa isa = backend::Isa::parse(options_.march).withAbi(options_.mabi);
      for (const std::string& text : isa.notes()) options_.listener.note("{}", text);
    }
    for (const std::string& text : inspection_.survey.notes) options_.listener.note("{}", wellFormed(text));
  }

  std::string json() {
    if (format_.empty()) {
      tryBoards();
      return jsonText(inspectionJson(inspection_));
    }
    if (arguments_.output.empty())
      return format_ == "json" ? drawing() : jsonText({{"format", format_}, {"graph", drawing()}});
    publishText(drawing(), arguments_.output);
    return jsonText({{"format", format_}, {"file", arguments_.output.string()}});
  }

  void print() {
    if (!format_.empty())
      return arguments_.output.empty() ? fmt::print("{}", drawing()) : publishText(drawing(), arguments_.output);
    fmt::print("{}\n", printable(path_.string()));
    printInspection(inspection_);
    std::fflush(stdout);
    tryBoards();
    if (inspection_.boards) printBoardFits(*inspection_.boards);
  }

 private:
  std::string drawing() const {
    if (format_ == "dot") return graphDot(source_, inspection_.survey);
    if (format_ == "svg") return graphSvg(source_, {}, inspection_.survey);
    return graphJson(inspection_).dump(2, ' ', true, Json::error_handler_t::replace) + "\n";
  }

  void tryBoards() {
    if (inspection_.survey.blockers.empty() && !arguments_.skipBoards)
      inspection_.boards = findBoardFits(source_, options_, !model_.hasBoard);
  }

  const ModelArguments& model_;
  const InspectArguments& arguments_;
  std::string format_;
  std::filesystem::path path_;
  frontend::Model source_;
  CompileOptions options_;
  Inspection inspection_;
};

}  // namespace

std::string inspectAsJson(const ModelArguments& model, const InspectArguments& arguments) {
  return Inspector(model, arguments).json();
}

int inspectCommand(const ModelArguments& model, const InspectArguments& arguments) {
  model.json ? fmt::print("{}", inspectAsJson(model, arguments)) : Inspector(model, arguments).print();
  return 0;
}

}  // namespace onnx2rv::driver
