// Which loops of a nest run on vectors, and on how many lanes.
#pragma once

#include <unordered_map>
#include <unordered_set>

#include "ir/loop_tree.h"
#include "target/isa.h"
#include "target/work.h"

namespace onnx2rv::backend {

struct WidthLimits {
  /// The most registers that one vector may take. With 0, all loops are scalar.
  int group;
  /// Whether the stores may come in another order than the nest's.
  bool mayReorder;
};

/// At most one loop on each path of the tree has lanes. The loops inside it take one iteration at a time, on vectors.
struct NestWidths {
  std::unordered_map<const ir::Statement*, int> lanes;
  /// The nodes whose values are needed. The others are the sums and products of addresses.
  std::unordered_set<ir::Expr> values;
  bool reorders = false;
};

/// `tree` is the loop tree of `nests`, which are lowered and legalized.
NestWidths chooseWidths(std::span<const ir::Nest> nests, const std::vector<ir::Statement>& tree, const Target& target,
                        const WidthLimits& limits);

}  // namespace onnx2rv::backend
