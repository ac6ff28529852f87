#include "frontend/importer.h"

#include <fmt/format.h>

#include "frontend/graph/limits.h"
#include "frontend/graph/node_order.h"
#include "frontend/graph_importer.h"
#include "frontend/input_shapes.h"
#include "frontend/states.h"
#include "support/text.h"

namespace onnx2rv::frontend {
namespace {

/// Declares the dims, and gives each input's shape with their extents in it.
std::vector<ir::Shape> shapesOfInputs(const Graph& graph, const ImportOptions& options, ImportSession& session) {
  std::map<std::string, ir::Extent> extents;
  for (const auto& [symbol, range] : options.ranges)
    extents.emplace(symbol, session.builder.addDim({symbol, range.low, range.high, isCarried(symbol, graph, options)}));
  std::vector<ir::Shape> shapes;
  for (const ir::Dims& bounds : bindInputShapes(graph, options, session.notes)) {
    const std::optional<std::vector<Dimension>>& declared = graph.inputs[shapes.size()].shape;
    ir::Shape& shape = shapes.emplace_back(ir::shapeOf(bounds));
    for (size_t axis = 0; declared && axis < shape.size(); ++axis) {
      if (const auto extent = extents.find((*declared)[axis].symbol); extent != extents.end())
        shape[axis] = extent->second;
    }
  }
  return shapes;
}

}  // namespace

ImportSession startSession(const Model& model, const ImportOptions& options) {
  int64_t frozenBytes = 0;
  for (const auto& [name, constant] : options.constants) frozenBytes += std::ssize(constant.bytes());
  const ImportAllowance allowance = allowanceFor(model, frozenBytes, options.shareOfAllowance);
  ImportSession session{model};
  session.nodeImportsLeft = allowance.nodeImports;
  session.signalFormat = options.signalFormat;
  session.builder.constantFolder() = ir::ConstantFolder(allowance.folding);
  if (const auto opset = model.opsets.find(""); opset != model.opsets.end() && opset->second > kNewestOpset) {
    session.notes.push_back(fmt::format("the model has opset {}; its operators are read as opset {} defines them",
                                        opset->second, kNewestOpset));
  }
  return session;
}

Entry importInput(const ValueInfo& input, const ir::Shape& shape, const ImportOptions& options, ir::Builder& builder) {
  try {
    const auto frozen = options.constants.find(input.name);
    if (frozen == options.constants.end())
      return {builder.addInput(input.name, heldTypeOf(input.type), shape), input.type};
    return {ir::Value(convertData(frozen->second, input.type).reshaped(boundsOf(shape))), input.type};
  } catch (const UserError& error) {
    fail("input \"{}\": {}", printable(input.name), error.what());
  }
}

void requireTensorInputs(const Graph& graph) {
  for (const ValueInfo& input : graph.inputs) {
    require(input.type != DataType::Undefined,
            "input \"{}\" is a sequence, a map or an optional, and only tensors can be inputs; export the model with "
            "tensor inputs",
            printable(input.name));
  }
}

std::string nameOfItem(const std::string& sequence, size_t position) {
  return fmt::format("{}[{}]", sequence, position);
}

ImportedModel importModel(const Model& model, const ImportOptions& options) {
  const Graph& graph = model.graph;
  const std::vector<std::string> outputNames = options.outputs.empty() ? outputNamesOf(graph) : options.outputs;
  require(!outputNames.empty(), "the model has no outputs; name the tensors that you want with --outputs");
  ImportSession session = startSession(model, options);
  requireSupportedOperators(session, outputNames);
  requireTensorInputs(graph);

  ImportedModel imported;
  const std::vector<ir::Shape> shapes = shapesOfInputs(graph, options, session);
  std::vector<Entry> inputs;
  for (size_t index = 0; index < graph.inputs.size(); ++index) {
    inputs.push_back(importInput(graph.inputs[index], shapes[index], options, session.builder));
    if (!inputs.back().tensor.isConstant()) imported.inputTypes.push_back(inputs.back().type());
  }

  std::vector<std::pair<std::string, ir::Value>> outputs;
  GraphImporter importer(session);
  const std::vector<Entry> results = importer.run(graph, inputs, outputNames);
  for (size_t index = 0; index < results.size(); ++index) {
    const std::string& name = outputNames[index];
    const std::optional<std::vector<Entry>>& sequence = results[index].sequence;
    require(sequence ? !sequence->empty() : !results[index].isNothing(),
            "output \"{}\" is an empty sequence or optional; name other outputs with --outputs", printable(name));
    const size_t first = outputs.size();
    for (const Entry& item : sequence.value_or(std::vector{results[index]})) {
      outputs.emplace_back(sequence ? nameOfItem(name, outputs.size() - first) : name, item.tensor);
      imported.outputTypes.push_back(item.type());
      imported.outputSequences.push_back(sequence ? name : "");
    }
  }
  for (const std::string& name : options.probes) {
    const Entry probed = importer.find(name);
    if (!probed.tensor || probed.tensor.isConstant()) continue;
    // With a copy as the output, the layout passes stay free to rearrange the original.
    session.builder.setOrigin({std::string(kProbeOperator), name});
    outputs.emplace_back(name, session.builder.map(probed.tensor.shape(), probed.tensor));
    imported.outputTypes.push_back(probed.type());
    imported.outputSequences.emplace_back();
  }
  imported.nodes = importer.nodes();
  imported.usesSignalFormat = session.usesSignalFormat;
  linkStates(session.builder, options, outputs);
  imported.function = std::move(session.builder).finish(outputs);
  if (options.stream) imported.stream = findStream(imported.function, *options.stream);
  imported.notes = std::move(session.notes);
  return imported;
}

}  // namespace onnx2rv::frontend
