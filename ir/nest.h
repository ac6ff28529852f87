// A loop nest: for every value of its axes, one element of a tensor is stored.
#pragma once

#include <optional>
#include <vector>

#include "ir/traverse.h"

namespace onnx2rv::ir {

struct Nest {
  /// Variables, the outermost first.
  std::vector<Expr> axes;
  /// Flat, into the result of the instruction.
  Expr address;
  Expr value;
  /// Whether the order of the iterations matters: they may store to one address, or read what earlier iterations
  /// stored.
  bool ordered = false;

  /// The axes, the address and the value: everything else hangs from these.
  std::vector<Expr> roots() const;
  /// Whether no axis has a run-time length.
  bool isFixed() const;
};

Nest rewritten(const Nest& nest, Rewriter& rewriter);

/// The axes from the largest stride to the smallest, if the nest stores each of `count` elements exactly once.
std::optional<std::vector<Expr>> denseAxes(const Nest& nest, int64_t count);

/// Moves the axes that reductions depend on outwards, so that a row's maximum or sum is computed once for the row.
Nest arranged(Nest nest);

/// Splits the axis that takes `address` across multiples of `boundary` into one over those and one between them.
/// Returns nothing if there is no such axis.
std::optional<Nest> splitAcross(const Nest& nest, const Expr& address, int64_t boundary);

/// Merges neighbouring axes that step through every tensor as one.
Nest coalesced(Nest nest);

}  // namespace onnx2rv::ir
