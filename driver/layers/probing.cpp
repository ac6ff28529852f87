#include "driver/layers/probing.h"

#include "backend/link/linker.h"
#include "driver/running/runner.h"
#include "frontend/graph/node_order.h"
#include "support/algorithms.h"
#include "support/os/terminal.h"

namespace onnx2rv::driver {
namespace {

using Layers = std::map<std::pair<std::string, std::string>, std::vector<ir::Origin>>;

/// Returns, for each node by operator and name, the nodes whose work ends in the same instruction as its own.
Layers lastLayersOf(const ir::Function& function) {
  Layers layers;
  for (auto block = function.blocks.rbegin(); block != function.blocks.rend(); ++block) {
    for (auto instruction = block->instructions.rbegin(); instruction != block->instructions.rend(); ++instruction) {
      std::vector<ir::Origin> ending = instruction->origins;
      std::erase_if(ending, [&](const ir::Origin& origin) { return layers.contains({origin.opType, origin.name}); });
      for (const ir::Origin& origin : ending) layers[{origin.opType, origin.name}] = ending;
    }
  }
  return layers;
}

std::vector<ir::Origin> layerEndingAt(const frontend::GraphNode& node, const frontend::Model& model,
                                      const Layers& layers) {
  const ir::Origin origin{node.opType, node.name};
  // What happens inside these is credited to the nodes there.
  const bool isCall =
      std::ranges::find(model.functions, node.opType, &frontend::LocalFunction::name) != model.functions.end();
  if (isCall || !subgraphsOf(node).empty()) return {origin};
  const auto layer = layers.find({node.opType, node.name});
  return layer != layers.end() && layer->second.back() == origin ? layer->second : std::vector<ir::Origin>();
}

struct Probed {
  ir::TypedTensor values;
  Rounding rounding;
};

}  // namespace

std::vector<NodeOutput> probeNodes(const frontend::Model& model, const CompileOptions& options,
                                   const Compilation& compilation, const std::vector<data::Feed>& feeds,
                                   const sim::DeviceOptions& target, int64_t mostSamples) {
  if (!target.port.empty())
    options.listener.note("a board cannot hold every layer's output, so those come from the same code in QEMU");
  CompileOptions probing = options;
  if (compilation.board.chip) {
    probing.board = kDefaultBoard;
    probing.march = compilation.program.module.isa().usedName();
  }
  probing.printAfter.clear();
  std::map<std::string, Probed> probed;
  const auto probe = [&](const std::vector<std::string>& tensors) {
    probing.import.probes = tensors;
    const backend::Linker linker = linkerFor(compile(model, probing));
    const RunResult result = runFirmware(linker.buildFirmware(), feeds,
                                         {"", target.timeoutSeconds, target.vectorBits, target.listener}, mostSamples);
    for (size_t index = 0; index < result.outputs.size(); ++index) {
      const backend::TensorDescription& slot = linker.manifest().outputs[index];
      probed.try_emplace(slot.name, Probed{result.outputs[index], roundingOf(linker.manifest(), slot)});
    }
  };

  const std::vector<std::string> results =
      options.import.outputs.empty() ? outputNamesOf(model.graph) : options.import.outputs;
  const std::vector<const frontend::GraphNode*> nodes = neededNodes(model.graph, results);
  const Layers layers = lastLayersOf(compilation.function);
  std::vector<std::string> stored;
  std::vector<std::string> inner;
  for (const frontend::GraphNode* node : nodes) {
    for (const std::string& tensor : node->outputs) {
      if (!tensor.empty() && !contains(results, tensor))
        (layerEndingAt(*node, model, layers).empty() ? inner : stored).push_back(tensor);
    }
  }
  probe(stored);
  if (!inner.empty()) probe(inner);

  std::vector<NodeOutput> outputs;
  for (const frontend::GraphNode* node : nodes) {
    std::vector<ir::Origin> layer = layerEndingAt(*node, model, layers);
    for (const std::string& tensor : node->outputs) {
      if (layer.empty() && contains(results, tensor)) layer = {{node->opType, node->name}};
      if (const auto found = probed.find(tensor); found != probed.end())
        outputs.push_back({{node->opType, node->name}, tensor, layer, found->second.values, found->second.rounding});
    }
  }
  return outputs;
}

}  // namespace onnx2rv::driver
