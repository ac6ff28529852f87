// Where the wide part of a quantised model meets its integers, on a core without an FPU. Soft floats there would cost
// more than the integer layers save.
#pragma once

#include "backend/formats/cubic_tables.h"
#include "ir/nest.h"

namespace onnx2rv::backend::fixed {

/// A rule for ir::Rewriter. It quantises a float32 in integer arithmetic, to exactly the step that floats would give.
ir::Expr expandQuantizer(const ir::Expr& node);

/// Computes what is made of 16-bit quantised tensors alone, such as a recurrent cell's gates, in fixed point. Their
/// ranges are known, so every number has about 28 bits of its own range.
class BoundedFormulas {
 public:
  /// Tells the rewriter what to put in the place of each such part of the nest.
  void replaceIn(const ir::Nest& nest, ir::Rewriter& rewriter);

 private:
  CubicTables tables_;
};

}  // namespace onnx2rv::backend::fixed
