#include "driver/graph/diagram.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <set>

#include "driver/graph/text.h"
#include "frontend/graph/node_order.h"
#include "support/algorithms.h"
#include "support/text.h"

namespace onnx2rv::driver {
namespace {

using frontend::Graph;
using frontend::GraphNode;

constexpr size_t kLongestName = 28;
constexpr size_t kMostDetails = 5;

std::string constantText(const frontend::ImportedTensor& tensor) { return "[" + typedShapeText(tensor) + "]"; }

/// A few integers are shown as they are, for they are usually a shape or axes.
std::string constantText(const frontend::NamedTensor& tensor) {
  if (!tensor.values) return typeNameOf(tensor.type);
  const ir::Tensor& values = *tensor.values;
  if (values.count() == 1 && isFloat(values.type())) return fmt::format("={:.4g}", values.real(0));
  if (values.count() <= 1 || (tensor.type == ir::DataType::Int64 && values.count() <= 6)) {
    std::vector<std::string> items;
    for (const int64_t item : values.integers())
      items.push_back(item == INT64_MAX ? "max" : item <= -INT64_MAX ? "min" : std::to_string(item));
    return items.empty() ? "[0]" : fmt::format("={}", fmt::join(items, ","));
  }
  return constantText(frontend::ImportedTensor{"", tensor.type, values.dims()});
}

std::string fillFor(const GraphNode& node) {
  const auto mentions = [&](std::initializer_list<std::string_view> words) {
    return std::ranges::any_of(words,
                               [&](std::string_view word) { return node.opType.find(word) != std::string::npos; });
  };
  if (mentions({"Conv", "Gemm", "MatMul", "Einsum", "LSTM", "GRU", "RNN", "Attention"})) return "#d6e6fa";
  if (mentions({"Pool", "Reduce", "Norm", "Softmax"})) return "#d9f0dc";
  if (mentions({"Quantize", "Dequantize", "Cast"})) return "#e9def6";
  if (mentions({"elu", "Sigmoid", "Tanh", "Clip", "Swish"})) return "#fdeccd";
  return "#eef1f4";
}

/// What the diagrams of all a model's graphs share.
struct DiagramSession {
  const frontend::Survey& survey;
  std::unordered_multimap<const GraphNode*, const frontend::Blocker*> blockers{};
  size_t vertices = 0;
};

class DiagramMaker {
 public:
  DiagramMaker(DiagramSession& session, const DiagramMaker* outer) : session_(session), outer_(outer) {}

  Diagram make(const Graph& graph, const std::vector<frontend::ValueInfo>& inputs,
               const std::vector<std::string>& outputs) {
    for (const frontend::NamedTensor& weight : graph.initializers) constants_[weight.name] = constantText(weight);
    for (const frontend::ValueInfo& input : inputs) addInput(input);
    // All are defined before any is read, because a graph need not be sorted.
    for (const GraphNode& node : graph.nodes) addNode(node);
    for (const frontend::ValueInfo& output : graph.outputs) {
      const auto source = sources_.find(output.name);
      if (source != sources_.end() && source->second.label.empty()) source->second.label = typedShapeText(output);
    }
    const size_t count = diagram_.vertices.size();
    for (size_t vertex = inputs.size(); vertex < count; ++vertex) connectNode(vertex);
    for (const std::string& name : outputs) read(name, addTensor(Vertex::Kind::Output, name));
    return std::move(diagram_);
  }

 private:
  struct Source {
    size_t vertex;
    size_t port;
    std::string label;
  };

  Vertex& add(Vertex::Kind kind, const std::string& name) {
    return diagram_.vertices.emplace_back(
        Vertex{.kind = kind, .id = fmt::format("v{}", session_.vertices++), .name = name, .subgraphs = {}});
  }

  size_t addTensor(Vertex::Kind kind, const std::string& name) {
    Vertex& vertex = add(kind, name);
    vertex.title = shortName(name, kLongestName);
    vertex.tooltip = wellFormed(printable(name));
    vertex.fill = "#ffffff";
    return diagram_.vertices.size() - 1;
  }

  static void markBlocker(Vertex& vertex, const frontend::Blocker& blocker) {
    using Kind = frontend::Blocker::Kind;
    vertex.blocked = true;
    vertex.fill = "#fde0de";
    vertex.tooltip += "\n" + wellFormed(blocker.problem);
    appendOnce<std::string>(vertex.details, blocker.kind == Kind::Operator    ? "BLOCKER: unsupported"
                                            : blocker.kind == Kind::Dimension ? "BLOCKER: open shape"
                                                                              : "BLOCKER: refused");
  }

  void addInput(const frontend::ValueInfo& input) {
    const size_t vertex = addTensor(Vertex::Kind::Input, input.name);
    sources_[input.name] = {vertex, 0, typedShapeText(input)};
    if (outer_ != nullptr) return;
    for (const frontend::Blocker& blocker : session_.survey.blockers) {
      if (blocker.node == nullptr && blocker.input == input.name) markBlocker(diagram_.vertices[vertex], blocker);
    }
  }

  void addNode(const GraphNode& node) {
    const frontend::Survey& survey = session_.survey;
    const bool isConstant = operatorNameOf(node) == "Constant" && node.attributes.size() == 1;
    if (isConstant && node.outputs.size() == 1 && !survey.blocked.contains(&node)) {
      const auto* tensor = std::get_if<frontend::NamedTensor>(&node.attributes[0].value);
      constants_[node.outputs[0]] = tensor != nullptr ? constantText(*tensor) : "=" + valueText(node.attributes[0]);
      return;
    }
    const frontend::SurveyedNode* found = survey.find(node);
    if (found != nullptr && found->isFolded() && !survey.blocked.contains(&node)) {
      for (const frontend::ImportedTensor& output : found->outputs) constants_[output.name] = constantText(output);
      return;
    }
    for (size_t port = 0; port < node.outputs.size(); ++port)
      sources_[node.outputs[port]] = {diagram_.vertices.size(), port, ""};
    if (found != nullptr) {
      for (const frontend::ImportedTensor& output : found->outputs)
        sources_[output.name].label = typedShapeText(output);
    }
    Vertex& vertex = add(Vertex::Kind::Node, node.name);
    vertex.node = &node;
    vertex.title = shortName(node.opType, kLongestName);
    vertex.details = {shortName(node.name, kLongestName)};
    vertex.tooltip = wellFormed(ir::describe({{operatorNameOf(node), node.name}}));
    for (const frontend::Attribute& attribute : node.attributes)
      vertex.tooltip += fmt::format("\n{} = {}", shortName(attribute.name, kLongestName), valueText(attribute));
    vertex.blocked = survey.blocked.contains(&node);
    vertex.faint = !vertex.blocked && found == nullptr && !survey.nodes.empty();
    vertex.fill = vertex.faint ? "#ffffff" : fillFor(node);
  }

  bool isNeverRun(const GraphNode& holder, const Graph& graph) const {
    const frontend::Survey& survey = session_.survey;
    const frontend::SurveyedNode* found = survey.find(holder);
    return found != nullptr && found->checked && !survey.blocked.contains(&holder) && !graph.nodes.empty() &&
           std::ranges::none_of(graph.nodes, [&](const GraphNode& node) { return survey.nodes.contains(&node); });
  }

  void connectNode(size_t vertex) {
    const GraphNode& node = *diagram_.vertices[vertex].node;
    for (const std::string& name : node.inputs) read(name, vertex);
    for (const frontend::Attribute& attribute : node.attributes) {
      const auto* graph = std::get_if<std::shared_ptr<const Graph>>(&attribute.value);
      if (graph == nullptr) continue;
      if (isNeverRun(node, **graph)) {
        diagram_.vertices[vertex].subgraphs.push_back({attribute.name, {}, {}, true});
        continue;
      }
      Diagram inner = DiagramMaker(session_, this).make(**graph, (*graph)->inputs, outputNamesOf(**graph));
      inner.name = attribute.name;
      for (const Vertex& borrowed : inner.vertices) {
        if (borrowed.kind == Vertex::Kind::Outer) read(borrowed.name, vertex);
      }
      diagram_.vertices[vertex].subgraphs.push_back(std::move(inner));
    }
    const auto [first, last] = session_.blockers.equal_range(&node);
    std::for_each(first, last, [&](const auto& entry) { markBlocker(diagram_.vertices[vertex], *entry.second); });
  }

  /// Draws an edge to the reader, or for a constant writes a line into it.
  void read(const std::string& name, size_t reader) {
    if (name.empty()) return;
    const DiagramMaker* owner = this;
    while (owner != nullptr && !owner->sources_.contains(name) && !owner->constants_.contains(name))
      owner = owner->outer_;
    if (owner != nullptr && owner->constants_.contains(name)) {
      std::vector<std::string>& details = diagram_.vertices[reader].details;
      const std::string& text = owner->constants_.at(name);
      if (details.size() > 1 && details.back().size() + text.size() < kLongestName) {
        details.back() += " " + text;
      } else if (details.size() < kMostDetails) {
        details.push_back(text);
      } else if (!details.back().ends_with("...")) {
        details.back() += " ...";
      }
      return;
    }
    if (owner != this) {
      const std::string label = owner != nullptr ? owner->sources_.at(name).label : "undefined";
      sources_[name] = {addTensor(Vertex::Kind::Outer, name), 0, label};
    }
    const auto& [from, port, label] = sources_.at(name);
    if (drawn_.emplace(name, reader).second) diagram_.edges.push_back({from, port, reader, name, label});
  }

  DiagramSession& session_;
  const DiagramMaker* outer_;
  Diagram diagram_;
  std::unordered_map<std::string, Source> sources_;
  std::unordered_map<std::string, std::string> constants_;
  std::set<std::pair<std::string, size_t>> drawn_;
};

}  // namespace

std::string Diagram::title() const { return shortName(name, kLongestName) + (neverRun ? " (never run)" : ""); }

Diagram diagramOf(const frontend::Model& model, const frontend::Survey& survey) {
  DiagramSession session{survey};
  for (const frontend::Blocker& blocker : survey.blockers) session.blockers.emplace(blocker.node, &blocker);
  const Graph& graph = model.graph;
  return DiagramMaker(session, nullptr)
      .make(graph, survey.inputs.empty() ? graph.inputs : survey.inputs,
            survey.outputNames.empty() ? outputNamesOf(graph) : survey.outputNames);
}

}  // namespace onnx2rv::driver
