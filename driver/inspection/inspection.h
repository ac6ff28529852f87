// All that `inspect` finds out about a model.
#pragma once

#include <map>
#include <set>

#include "driver/inspection/board_fits.h"
#include "frontend/survey.h"

namespace onnx2rv::driver {

struct InspectedNode {
  enum class State : uint8_t {
    Compiled,
    /// Computed at compile time.
    Folded,
    /// It is a blocker, or holds one.
    Blocked,
    /// The shape of something that it reads is unknown.
    Unchecked,
    /// No output needs it, or its branch is never taken.
    Unused,
  };

  const frontend::GraphNode* node;
  State state;
  frontend::SurveyedNode facts;
  /// The elements of the stored tensors that it reads, directly or through folded nodes. Those of int64 and bool, which
  /// are shapes and switches, do not count.
  int64_t parameters = 0;
  /// A node in a subgraph has the position of the node that holds it, and the attribute that it is in.
  std::optional<size_t> holder{};
  std::string subgraph{};
  size_t depth = 0;
  /// These name the arithmetic of the layers that it has become part of, each kind once.
  std::vector<std::string_view> arithmetic{};
};

struct InspectedOperator {
  int64_t count = 0;
  bool supported = true;
  /// The values that each attribute takes, as text.
  std::map<std::string, std::set<std::string>> attributes{};
};

struct InspectedOutput {
  frontend::ValueInfo declared;
  /// This is empty where the import did not get so far.
  std::optional<frontend::ImportedTensor> found{};
};

/// It points into the model.
struct Inspection {
  const frontend::Model& model;
  frontend::Survey survey;
  std::vector<InspectedOutput> outputs{};
  /// The nodes are in the model's order, each followed by those of its subgraphs.
  std::vector<InspectedNode> nodes{};
  /// The operators are keyed by domain and name. Those in the bodies of the model's functions count once.
  std::map<std::pair<std::string, std::string>, InspectedOperator> operators{};
  /// The inputs' symbolic dimensions, with what they are bound to.
  std::map<std::string, std::optional<int64_t>> dimensions{};
  /// A tensor that several nodes read counts once.
  int64_t parameters = 0;
  /// This is empty unless every node's count is known.
  std::optional<int64_t> multiplyAccumulates{};
  /// This is the number format that the nodes' arithmetic is that of. It is empty if the model has blockers.
  std::string_view format{};
  /// These say why the number format cannot serve the model.
  std::vector<std::string> warnings{};
  std::optional<BoardFits> boards{};
};

/// Inspects everything but the arithmetic and the boards.
Inspection inspect(const frontend::Model& model, const frontend::ImportOptions& options);

/// Notes what the number format makes of each node. `optimized` is the model after the passes.
void addArithmetic(Inspection& inspection, const frontend::ImportedModel& optimized, const CompileOptions& options);

std::string_view nameOf(InspectedNode::State state);

}  // namespace onnx2rv::driver
