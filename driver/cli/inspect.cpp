#include <fmt/format.h>
#include <fmt/ranges.h>

#include <utility>

#include "driver/cli/commands.h"
#include "driver/commands/inspect.h"
#include "driver/commands/run_summary.h"
#include "driver/graph/text.h"
#include "support/algorithms.h"
#include "support/os/terminal.h"
#include "support/rounding.h"
#include "support/text.h"

namespace onnx2rv::driver {
namespace {

constexpr size_t kNameColumns = 40;

void printHeading(std::string_view text) { fmt::print("\n{}\n", painted(text, Colour::Bold)); }

std::string wholeName(std::string_view name) { return wellFormed(printable(name)); }

std::string counted(int64_t count, std::string_view thing) {
  return fmt::format("{} {}{}", withCommas(count), thing, count == 1 ? "" : "s");
}

void printPorts(const Inspection& inspection) {
  printHeading("Inputs and outputs");
  Table table("<<<<<", {"", "Name", "Type", "Shape", "Declared"});
  const auto add = [&](const std::string& role, const frontend::ValueInfo& declared, ir::DataType type,
                       const std::string& shape) {
    table.add({role, wholeName(declared.name), typeNameOf(type), shape.empty() ? "unknown" : shape,
               shapeText(declared) == shape ? "the same" : shapeText(declared)});
  };
  for (size_t index = 0; index < inspection.survey.inputs.size(); ++index) {
    const frontend::ValueInfo& bound = inspection.survey.inputs[index];
    add("input", inspection.model.graph.inputs[index], bound.type, shapeText(bound));
  }
  for (const auto& [declared, found] : inspection.outputs)
    add("output", declared, found ? found->type : declared.type, found ? shapeText(*found) : "");
  table.print("  ");
  std::vector<std::string> dimensions;
  for (const auto& [symbol, value] : inspection.dimensions)
    dimensions.push_back(wholeName(symbol) + (value ? fmt::format(" = {}", *value) : " is open"));
  if (!dimensions.empty()) fmt::print("  Symbolic dimensions: {}\n", fmt::join(dimensions, ", "));
}

void printOperators(const Inspection& inspection) {
  constexpr size_t kMostValues = 4;
  std::vector<std::string> opsets;
  for (const auto& [domain, version] : inspection.model.opsets)
    opsets.push_back(fmt::format("{} {}", domain.empty() ? "ai.onnx" : wholeName(domain), version));
  printHeading(fmt::format("Operators, of opset {}", fmt::join(opsets, ", ")));
  Table table("<><", {"Operator", "Nodes", "Attributes"});
  for (const auto& [key, entry] : inspection.operators) {
    // The attributes flow over as many rows as they need.
    std::vector<std::string> lines{entry.supported ? "" : "(not supported)"};
    for (const auto& [name, values] : entry.attributes) {
      std::vector<std::string> shown(values.begin(), values.end());
      if (shown.size() > kMostValues) {
        shown.resize(kMostValues);
        shown.emplace_back("...");
      }
      const std::string text = fmt::format("{}={}", shortName(name, kNameColumns), fmt::join(shown, "|"));
      if (!lines.back().empty() && lines.back().size() + text.size() > 80) lines.emplace_back();
      lines.back() += (lines.back().empty() ? "" : "  ") + text;
    }
    const Colour colour = entry.supported ? Colour::Plain : Colour::Red;
    table.add({shortName(operatorNameOf({key.second, key.first}), kNameColumns), withCommas(entry.count), lines[0]},
              colour);
    for (const std::string& line : std::span(lines).subspan(1)) table.add({"", "", line}, colour);
  }
  table.print("  ");
}

void printNodes(const Inspection& inspection) {
  using State = InspectedNode::State;
  printHeading("Nodes");
  Table table("<<<>><<",
              {"Operator", "Name", "Output", "Parameters", "MACs", inspection.format.empty() ? "" : "Arithmetic", ""});
  std::map<State, int64_t> counts;
  std::map<size_t, std::string> shownSubgraphs;
  bool loops = false;
  for (const InspectedNode& entry : inspection.nodes) {
    const bool isConstant = entry.node->opType == "Constant" && entry.state == State::Unchecked;
    ++counts[isConstant ? State::Folded : entry.state];
    if (isConstant || entry.state == State::Folded || entry.state == State::Unused) continue;
    const std::string indent(2 * entry.depth, ' ');
    if (entry.holder && std::exchange(shownSubgraphs[*entry.holder], entry.subgraph) != entry.subgraph)
      table.add({indent.substr(1) + shortName(entry.subgraph, kNameColumns) + ":", "", "", "", "", "", ""},
                Colour::Faint);
    std::vector<std::string> shapes;
    for (const frontend::ImportedTensor& output : entry.facts.outputs) shapes.push_back(typedShapeText(output));
    if (shapes.size() > 3) shapes = {shapes[0], fmt::format("{} more", shapes.size() - 1)};
    const std::optional<int64_t>& macs = entry.facts.multiplyAccumulates;
    const bool repeats = entry.facts.loops && macs > 0;
    loops = loops || repeats;
    table.add({indent + shortName(entry.node->opType, kNameColumns), shortName(entry.node->name, kNameColumns),
               shapes.empty() ? "?" : fmt::format("{}", fmt::join(shapes, ", ")),
               entry.parameters > 0 ? withCommas(entry.parameters) : "",
               !macs       ? "?"
               : *macs > 0 ? withCommas(*macs)
                           : "",
               fmt::format("{}", fmt::join(entry.arithmetic, "+")),
               entry.state != State::Compiled ? std::string(nameOf(entry.state))
               : repeats                      ? "loops"
                                              : ""},
              entry.state == State::Blocked ? Colour::Red : Colour::Plain);
  }
  table.add({"Total", "", "", withCommas(inspection.parameters),
             inspection.multiplyAccumulates ? withCommas(*inspection.multiplyAccumulates) : "?", "", ""},
            Colour::Bold);
  table.print("  ");
  if (!inspection.format.empty()) fmt::print("  The arithmetic is that of --precision {}.\n", inspection.format);
  if (loops) {
    fmt::print(
        "  The multiply-accumulates (MACs) of a loop are those of its most iterations, or of one if it has no "
        "limit.\n");
  }
  if (counts[State::Folded] > 0)
    fmt::print("  Not shown: {} computed at compile time.\n", counted(counts[State::Folded], "node"));
  if (counts[State::Unused] > 0)
    fmt::print("  Not shown: {} that no run needs.\n", counted(counts[State::Unused], "node"));
}

void printBlockers(const Inspection& inspection) {
  const std::vector<frontend::Blocker>& blockers = inspection.survey.blockers;
  if (blockers.empty()) return printHeading("No blockers");
  printHeading(counted(std::ssize(blockers), "blocker"));
  for (const frontend::Blocker& blocker : blockers) {
    const std::string place =
        blocker.node != nullptr ? ir::describe({{operatorNameOf(*blocker.node), blocker.node->name}})
        : blocker.kind == frontend::Blocker::Kind::Graph ? "the graph"
                                                         : fmt::format("input \"{}\"", printable(blocker.input));
    fmt::print("  {}: {}\n", painted(wellFormed(place), Colour::Red), wellFormed(blocker.problem));
    if (!blocker.advice.empty()) fmt::print("    {}\n", wellFormed(blocker.advice));
  }
  const auto unchecked = std::ranges::count(inspection.nodes, InspectedNode::State::Unchecked, &InspectedNode::state);
  if (unchecked > 0)
    fmt::print("  Only the operator could be checked for {} with inputs of unknown shape.\n",
               counted(unchecked, "node"));
}

/// The size is rounded up, so that what is too large never looks as if it fitted.
std::string kibibytes(int64_t bytes) {
  const int64_t tenths = ceilDivide(10 * bytes, 1024);
  return tenths < 1000 && bytes % 1024 != 0 ? fmt::format("{}.{}", tenths / 10, tenths % 10)
                                            : withCommas(ceilDivide(bytes, 1024));
}

std::string cellFor(const BoardFit& fit, const Board& board) {
  const int64_t flash = fit.footprint.flashBytes;
  const int64_t ram = fit.neededRamBytes();
  const std::string sizes = kibibytes(flash) + " / " + kibibytes(ram);
  if (fit.verdict == BoardFit::Verdict::Refused) return "refused";
  if (fit.verdict == BoardFit::Verdict::Fits) return "yes  " + sizes;
  const bool flashFits = flash <= board.chip->flash.bytes;
  if (fit.verdict == BoardFit::Verdict::RuledOut)
    return flashFits ? "no   inputs " + kibibytes(ram) : "no   weights " + kibibytes(flash);
  return fmt::format("no   {}{} / {}{}", kibibytes(flash), flashFits ? "" : "!", kibibytes(ram),
                     ram <= board.chip->ram.bytes ? "" : "!");
}

void printInspection(const Inspection& inspection) {
  printPorts(inspection);
  printOperators(inspection);
  printNodes(inspection);
  printBlockers(inspection);
}

void printBoardTimes(const BoardFits& table) {
  std::vector<std::string> headings{"Board", "MHz"};
  for (const BoardFit& fit : table.rows.at(0).fits) headings.push_back(fit.precision.name());
  Table text("<" + std::string(headings.size() - 1, '>'), headings);
  const auto fitsBoard = [](const BoardFit& fit) { return fit.verdict == BoardFit::Verdict::Fits; };
  bool isEmpty = true;
  for (const auto& [board, fits] : table.rows) {
    if (!board.chip || std::ranges::none_of(fits, fitsBoard)) continue;
    std::vector<std::string> cells{printable(board.name),
                                   fmt::format("{:g}", static_cast<double>(board.chip->clockHertz) / 1e6)};
    for (const BoardFit& fit : fits)
      cells.push_back(fitsBoard(fit) ? millisecondsText(*fit.estimate->milliseconds()) : "");
    text.add(std::move(cells));
    isEmpty = false;
  }
  if (isEmpty) return;
  printHeading("Milliseconds for one inference, modelled, with spare RAM spent on speed");
  text.print("  ");
}

void printBoardFits(const BoardFits& table) {
  printHeading("Boards: flash / RAM in KiB, with ! after what is too much");
  std::vector<std::string> headings{"Board", "Has"};
  for (const BoardFit& fit : table.rows.at(0).fits) headings.push_back(fit.precision.name());
  Table text(std::string(headings.size(), '<'), headings);
  std::vector<std::string> remarks;
  for (const auto& [board, fits] : table.rows) {
    std::vector<std::string> cells{
        printable(board.name),
        board.chip ? kibibytes(board.chip->flash.bytes) + " / " + kibibytes(board.chip->ram.bytes) : "no limit"};
    for (const BoardFit& fit : fits) {
      cells.push_back(cellFor(fit, board));
      if (fit.remark.empty()) continue;
      appendOnce(remarks, fit.remark);
      cells.back() += fmt::format(" [{}]", std::ranges::find(remarks, fit.remark) - remarks.begin() + 1);
    }
    text.add(std::move(cells));
  }
  text.print("  ");
  for (size_t index = 0; index < remarks.size(); ++index)
    fmt::print("  [{}] {}\n", index + 1, wellFormed(remarks[index]));
  for (const std::string& limit : table.limits) fmt::print("  {}.\n", wellFormed(limit));
  if (table.madeUpCalibration) {
    fmt::print(
        "  int16 and int8 were calibrated on made-up data, and real data may widen some layers. To compile them, give "
        "--calibrate FILE.\n");
  }
  if (!table.tools.hasGnuTools()) {
    fmt::print("  The RISC-V tools are not installed, so the sizes leave out {}the firmware.\n",
               table.tools.standalone ? "" : "the code and ");
  }
  printBoardTimes(table);
}

}  // namespace

int execute(const ModelArguments& model, const InspectArguments& arguments) {
  Inspector inspector(model, arguments);
  if (model.json || inspector.draws()) {
    fmt::print("{}", model.json ? inspector.json() : inspector.draw());
    return 0;
  }
  fmt::print("{}\n", printable(inspector.path().string()));
  printInspection(inspector.inspection());
  // The boards take a while to find, so what is known already is shown first.
  std::fflush(stdout);
  inspector.tryBoards();
  if (const std::optional<BoardFits>& boards = inspector.inspection().boards) printBoardFits(*boards);
  return 0;
}

}  // namespace onnx2rv::driver
