// Names, shapes and attributes as short text, for tables and drawings.
#pragma once

#include <string>
#include <string_view>

#include "frontend/importer.h"

namespace onnx2rv::driver {

/// Valid UTF-8 that XML can hold: any other byte, and any control character but a tab or a newline, becomes \xNN.
std::string wellFormed(std::string_view text);
/// A name made printable, and cut to its last `most` columns: exporters put the telling part at the end.
std::string shortName(std::string_view name, size_t most);

/// Returns the operator with its domain, unless that is the standard one.
std::string operatorNameOf(const frontend::GraphNode& node);
/// Names a type of any number, even one that ONNX does not define.
std::string typeNameOf(ir::DataType type);

/// Returns a text such as "1x3x224x224", as --shape takes it. "?" is an open extent, and "<=" goes before a bound.
std::string shapeText(const frontend::ImportedTensor& tensor);
std::string shapeText(const frontend::ValueInfo& info);
/// The shape, after the type unless that is float32.
template <class Tensor>
std::string typedShapeText(const Tensor& tensor) {
  std::string shape = shapeText(tensor);
  if (tensor.type == ir::DataType::Float32 || tensor.type == ir::DataType::Undefined) return shape;
  return typeNameOf(tensor.type) + (shape.empty() ? "" : " ") + shape;
}

/// The attribute's value. A long list, a tensor and a graph are summed up.
std::string valueText(const frontend::Attribute& attribute);

}  // namespace onnx2rv::driver
