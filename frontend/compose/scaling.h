// The scales and zero points of quantised tensors, and the real numbers that they give.
#pragma once

#include "ir/builder.h"

namespace onnx2rv::frontend {

/// A scale and a zero point for a whole tensor, for each position along an axis, or for each block along it.
struct Scaling {
  ir::Value scale;
  /// May be empty.
  ir::Value zero;
  int64_t axis = 1;
  int64_t blockSize = 0;

  ir::Expr parameterAt(const ir::Value& parameter, const ir::Value& tensor, const ir::Indices& at) const;
  /// An element less its zero point; an integer stays exact.
  ir::Expr centredAt(const ir::Value& tensor, const ir::Indices& at) const;
};

ir::Value centredOn(ir::Builder& builder, const ir::Value& x, const Scaling& scaling);

/// Tells the IR what a computed tensor of small integers stands for, if one known scale serves all of it.
void stateEncoding(ir::Builder& builder, const ir::Value& integers, const Scaling& scaling);

/// A constant keeps its elements as the file stores them.
ir::Value dequantized(ir::Builder& builder, const ir::Value& x, const Scaling& scaling);

}  // namespace onnx2rv::frontend
