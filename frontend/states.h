// Outputs that come back as the next run's inputs.
#pragma once

#include "frontend/importer.h"
#include "ir/builder.h"

namespace onnx2rv::frontend {

/// Whether only state has the symbolic dimension, so that no other input can tell its size.
bool isCarried(const std::string& symbol, const Graph& graph, const ImportOptions& options);

/// Adds the links to the builder's function, and lays each of their outputs out as its input is.
void linkStates(ir::Builder& builder, const ImportOptions& options,
                std::vector<std::pair<std::string, ir::Value>>& outputs);

}  // namespace onnx2rv::frontend
