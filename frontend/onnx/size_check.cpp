#include "frontend/onnx/size_check.h"

#include "frontend/onnx/fields.h"
#include "frontend/onnx/messages.h"

namespace onnx2rv::frontend {
namespace {

/// Nodes, attributes, weights, inputs and outputs, and the names in nodes.
constexpr int64_t kMostParts = 20 * kMostNodes;

/// The messages on the way to a node.
enum class Part : uint8_t { Model, Function, Graph, Node, Attribute, Other };

Part partIn(Part outer, uint32_t field) {
  if (outer == Part::Model && field == numberOf(&message::Model::graph)) return Part::Graph;
  if (outer == Part::Model && field == numberOf(&message::Model::functions)) return Part::Function;
  if (outer == Part::Function && field == numberOf(&message::Function::nodes)) return Part::Node;
  if (outer == Part::Function && field == numberOf(&message::Function::defaults)) return Part::Attribute;
  if (outer == Part::Graph && field == numberOf(&message::Graph::nodes)) return Part::Node;
  if (outer == Part::Node && field == numberOf(&message::Node::attributes)) return Part::Attribute;
  if (outer == Part::Attribute && field == numberOf(&message::Attribute::graph)) return Part::Graph;
  return Part::Other;
}

class PartCounter {
 public:
  void walk(WireReader reader, Part part, int graphs) {
    require(graphs - 1 <= kDeepestNesting, "its graphs nest more than {} deep; flatten the control flow",
            kDeepestNesting);
    nodes_ += part == Part::Node ? 1 : 0;
    require(nodes_ <= kMostNodes, "it has more than the limit of {} nodes; use a Loop for what repeats, or split it",
            kMostNodes);
    while (const std::optional<WireField> field = reader.next()) {
      if (field->type != WireType::Delimited) continue;
      parts_ += part == Part::Attribute ? 0 : 1;
      require(parts_ <= kMostParts, "it has more than the limit of {} names, attributes and weights; split it",
              kMostParts);
      const Part inner = partIn(part, field->number);
      if (inner != Part::Other) walk(reader.inside(*field), inner, graphs + (inner == Part::Graph ? 1 : 0));
    }
  }

 private:
  int64_t nodes_ = 0;
  int64_t parts_ = 0;
};

}  // namespace

bool passesSurvey(std::string_view model) {
  try {
    PartCounter().walk({model, message::kMostLevels}, Part::Model, 0);
    return true;
  } catch (const MalformedMessage&) {
    return false;
  }
}

}  // namespace onnx2rv::frontend
