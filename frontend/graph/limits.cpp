#include "frontend/graph/limits.h"

#include <algorithm>
#include <tuple>

#include "frontend/graph/node_order.h"
#include "support/error.h"
#include "support/text.h"

namespace onnx2rv::frontend {
namespace {

/// What any model gets: a second or so of work, and room for VGG-19's weights.
constexpr ir::FoldingCost kLeastFolding{1 << 27, 640 << 20};
/// Enough to unpack 4-bit weights to floats, and to rearrange them a few times.
constexpr ir::FoldingCost kFoldingPerStoredByte{128, 64};
constexpr double kSpareNodeImports = 1 << 16;

/// Measures a model as if each call of a function were inlined, while it visits each graph only once.
class Census {
 public:
  struct Size {
    int64_t nodes = 0;
    int nesting = 0;
  };

  explicit Census(const Model& model) {
    for (const LocalFunction& function : model.functions)
      functions_.try_emplace({function.domain, function.name, function.overload}, &function);
  }

  int64_t storedBytes() const { return storedBytes_; }

  Size measure(const Graph& graph, int depth) {
    requireNesting(depth);
    Size size;
    const auto include = [&](Size inner) {
      size = {size.nodes + inner.nodes, std::max(size.nesting, inner.nesting + 1)};
    };
    for (const NamedTensor& weight : graph.initializers) count(weight);
    for (const GraphNode& node : graph.nodes) {
      ++size.nodes;
      for (const Attribute& attribute : node.attributes) {
        if (const auto* tensor = std::get_if<NamedTensor>(&attribute.value)) count(*tensor);
      }
      for (const Graph* subgraph : subgraphsOf(node)) include(measure(*subgraph, depth + 1));
      if (const auto callee = functions_.find({node.domain, node.opType, node.overload}); callee != functions_.end())
        include(measure(*callee->second, depth + 1));
      require(size.nodes <= kMostNodes,
              "with its functions inlined, the model has more than the limit of {} nodes; use a Loop for what "
              "repeats, or split the model",
              kMostNodes);
    }
    requireNesting(depth + size.nesting);
    return size;
  }

 private:
  Size measure(const LocalFunction& function, int depth) {
    const auto [entry, isNew] = sizes_.try_emplace(&function);
    std::optional<Size>& size = entry->second;
    if (isNew) size = measure(function.body, depth);
    require(size.has_value(), "the function \"{}\" calls itself, which ONNX forbids; use a Loop instead",
            printable(function.name));
    return *size;
  }

  static void requireNesting(int depth) {
    require(depth <= kDeepestNesting, "graphs and functions nest more than {} deep; flatten them with onnx.inliner",
            kDeepestNesting);
  }

  void count(const NamedTensor& tensor) {
    if (tensor.values && !tensor.sparse) storedBytes_ += std::ssize(tensor.values->bytes());
  }

  std::map<std::tuple<std::string_view, std::string_view, std::string_view>, const LocalFunction*> functions_;
  /// A function that is still being measured has no size yet.
  std::map<const LocalFunction*, std::optional<Size>> sizes_;
  int64_t storedBytes_ = 0;
};

}  // namespace

ImportAllowance allowanceFor(const Model& model, int64_t frozenBytes, double share) {
  Census census(model);
  const int64_t nodes = census.measure(model.graph, 0).nodes;
  const auto stored = static_cast<double>(census.storedBytes() + frozenBytes);
  return {2 * nodes + std::llround(share * kSpareNodeImports),
          {share * (kLeastFolding.steps + stored * kFoldingPerStoredByte.steps),
           share * (kLeastFolding.bytes + stored * kFoldingPerStoredByte.bytes)}};
}

}  // namespace onnx2rv::frontend
