// What a drawing of a model shows, whatever its format. Constants are lines in the nodes that read them.
#pragma once

#include <string>
#include <vector>

#include "frontend/survey.h"

namespace onnx2rv::driver {

struct Diagram;

struct Vertex {
  /// `Outer` stands in a subgraph for a tensor of the graph around it.
  enum class Kind : uint8_t { Input, Outer, Node, Output };

  Kind kind;
  /// The id is of our own making, and is unique in the whole drawing.
  std::string id;
  /// The node's or the tensor's, as the model has it.
  std::string name;
  const frontend::GraphNode* node = nullptr;

  // These are well-formed, and ready to be escaped.
  std::string title{};
  std::vector<std::string> details{};
  std::string tooltip{};

  std::string fill{};
  /// It is a blocker, or holds one.
  bool blocked = false;
  /// The import had no need of it, or did not reach it.
  bool faint = false;
  /// Clang takes no initialiser here, where Diagram is incomplete.
  std::vector<Diagram> subgraphs;
};

struct Edge {
  /// Positions among the vertices, and among the outputs of the first.
  size_t from;
  size_t port;
  size_t to;
  std::string tensor;
  /// The shape, after the type unless that is float32. Empty where it is unknown.
  std::string label;
};

struct Diagram {
  /// A subgraph has the name of the attribute that holds it.
  std::string name{};
  std::vector<Vertex> vertices{};
  std::vector<Edge> edges{};
  /// A branch that is ruled out at compile time is left empty.
  bool neverRun = false;

  std::string title() const;
};

constexpr std::string_view kBlockedColour = "#c62828";

/// With an empty survey the diagram has no blockers, and only the shapes that the model declares.
Diagram diagramOf(const frontend::Model& model, const frontend::Survey& survey);

}  // namespace onnx2rv::driver
