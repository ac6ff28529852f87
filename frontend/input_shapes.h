// Settles the shape of every input, from the model, the user's options and the data.
#pragma once

#include "frontend/importer.h"

namespace onnx2rv::frontend {

/// The first axis is the batch unless its name says otherwise, and so is any axis whose name says so.
bool isBatch(const Dimension& dimension, size_t axis);

/// Exporters leave a batch dimension unnamed, or call it unk__126. If the options bind "batch" and no axis has that
/// name, this gives it to the open batch dimensions.
void nameBatchDimensions(Graph& graph, const ImportOptions& options);

/// The graph's inputs, with open dimensions only where nothing binds them.
std::vector<ValueInfo> bindKnownDimensions(const Graph& graph, const ImportOptions& options,
                                           std::vector<std::string>& notes);

/// Returns a shape for each of the graph's inputs.
std::vector<ir::Dims> bindInputShapes(const Graph& graph, const ImportOptions& options,
                                      std::vector<std::string>& notes);

/// Fails with the names that there are. `option` is where the user wrote it.
void requireInputNamed(const Graph& graph, const std::string& name, std::string_view option);

}  // namespace onnx2rv::frontend
