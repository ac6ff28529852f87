// How much a model may ask of the compiler. docs/reference/models.md states the same figures.
#pragma once

#include <cstdint>

#include "frontend/graph/model.h"
#include "ir/constant_folder.h"

namespace onnx2rv::frontend {

/// This limits the nesting of subgraphs and function calls.
constexpr int kDeepestNesting = 48;
/// This limits the nodes in the file, and again with each call of a function inlined.
constexpr int64_t kMostNodes = 200'000;

struct ImportAllowance {
  /// How often a node may be imported, in all. Only loops import a node more than once.
  int64_t nodeImports;
  ir::FoldingCost folding;
};

/// Fails, before any work is done, on a function that calls itself and on a model past the limits above.
/// `frozenBytes` counts towards the model's own weights, with which the allowance grows.
ImportAllowance allowanceFor(const Model& model, int64_t frozenBytes, double share);

}  // namespace onnx2rv::frontend
