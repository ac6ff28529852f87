// Writes an ONNX model in memory, a node at a time.
#pragma once

#include <string>
#include <vector>

#include "frontend/graph/model.h"

namespace onnx2rv::tests {

using Names = std::vector<std::string>;

/// Each method returns the names of the tensors that it adds.
class ModelMaker {
 public:
  explicit ModelMaker(int64_t opset = 20) : model_{{}, {{"", opset}}} {}

  std::string input(const ir::Dims& dims, ir::DataType type = ir::DataType::Float32);
  std::string constant(const ir::Tensor& values);
  std::string integers(const std::vector<int64_t>& values);
  std::string node(const std::string& opType, const Names& inputs, std::vector<frontend::Attribute> attributes = {});
  Names nodeWithOutputs(size_t count, const std::string& opType, const Names& inputs,
                        std::vector<frontend::Attribute> attributes = {});

  frontend::Model model(const Names& outputs) const;

 private:
  std::string newName() { return "t" + std::to_string(names_++); }

  frontend::Model model_;
  int names_ = 0;
};

}  // namespace onnx2rv::tests
