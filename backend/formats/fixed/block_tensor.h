// A float tensor that the arena holds as int32 mantissas, with one exponent for each channel of each sample.
#pragma once

#include <unordered_map>

#include "backend/formats/scaled.h"
#include "ir/function.h"

namespace onnx2rv::backend::fixed {

/// The elements are seen in the shape [samples, outer, channels, inner], whatever shapes the model gives them.
struct BlockLayout {
  int64_t samples;
  int64_t outer;
  int64_t channels;
  int64_t inner;

  /// Returns the sample and the channel of an address, if those follow from it without a division.
  std::optional<std::pair<ir::Expr, ir::Expr>> blockOf(const ir::Expr& address) const;
  /// These are the strides at which an address passes from one block into another.
  std::vector<int64_t> boundaries() const;
};

struct BlockTensor {
  ir::Value mantissas;
  BlockLayout layout;
  std::function<ir::Expr(const ir::Expr& sample, const ir::Expr& channel)> exponentOf;
  /// These two say of all its elements what a Scaled says of one.
  int slack = 0;
  bool isNonNegative = false;

  /// Returns the sample and the channel of any address.
  std::pair<ir::Expr, ir::Expr> blockOf(const ir::Expr& address) const;
  Scaled at(const ir::Expr& address) const;
};

/// Each is listed by the float value that it stands for.
using BlockTensors = std::unordered_map<ir::Value, BlockTensor>;

/// Splits each axis that runs through several blocks of a tensor into one axis over the blocks and one inside them.
ir::Nest splitAtBlocks(ir::Nest nest, const BlockTensors& tensors);

}  // namespace onnx2rv::backend::fixed
