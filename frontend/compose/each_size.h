// The way out for an operator that needs fixed shapes, in a model whose sizes the run chooses.
#pragma once

#include "frontend/compose/tensors.h"

namespace onnx2rv::frontend {

using NodeImport = std::function<std::vector<Entry>(const std::vector<Entry>& inputs)>;

/// Imports a node as it is. If that fails, imports it once for each size that its inputs can have, in branches.
std::vector<Entry> importForAnySize(Builder& builder, const Origin& origin, const std::vector<Entry>& inputs,
                                    const NodeImport& import);

}  // namespace onnx2rv::frontend
