#include "tests/support/model_maker.h"

namespace onnx2rv::tests {

std::string ModelMaker::input(const ir::Dims& dims, ir::DataType type) {
  std::vector<frontend::Dimension> shape;
  for (const int64_t length : dims) shape.push_back({length});
  model_.graph.inputs.push_back({newName(), type, shape});
  return model_.graph.inputs.back().name;
}

std::string ModelMaker::constant(const ir::Tensor& values) {
  model_.graph.initializers.push_back({newName(), ir::dataTypeOf(values.type()), values});
  return model_.graph.initializers.back().name;
}

std::string ModelMaker::integers(const std::vector<int64_t>& values) {
  return constant(ir::Tensor::ofIntegers(ir::ElementType::Int64, {std::ssize(values)}, values));
}

std::string ModelMaker::node(const std::string& opType, const Names& inputs,
                             std::vector<frontend::Attribute> attributes) {
  return nodeWithOutputs(1, opType, inputs, std::move(attributes))[0];
}

Names ModelMaker::nodeWithOutputs(size_t count, const std::string& opType, const Names& inputs,
                                  std::vector<frontend::Attribute> attributes) {
  Names outputs;
  while (outputs.size() < count) outputs.push_back(newName());
  model_.graph.nodes.push_back({opType, "", outputs[0], inputs, outputs, std::move(attributes)});
  return outputs;
}

frontend::Model ModelMaker::model(const Names& outputs) const {
  frontend::Model model = model_;
  for (const std::string& name : outputs) model.graph.outputs.push_back({name, ir::DataType::Float32});
  return model;
}

}  // namespace onnx2rv::tests
