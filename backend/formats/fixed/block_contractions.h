// Rewrites a contraction of floats into one of integers, with nests around it:
//
//   find the largest input of each sample, weighing the channels as the weights do
//   shift all the sample's inputs to that exponent
//   sum the upper words of the products, in the same tiles as any other format
//   add the bias and the residual, and clamp
#pragma once

#include "backend/formats/fixed/block_weights.h"

namespace onnx2rv::backend::fixed {

class ContractionRewriter {
 public:
  explicit ContractionRewriter(Rewriting& rewriting) : rewriting_(rewriting) {}

  /// Whether the weights can be mantissas. Ask before `rewrite`.
  bool canRewrite(const ir::Contraction& contraction, bool isWide) {
    return !contraction.weights.isConstant() || constantWeightsOf(contraction, isWide);
  }
  /// With `isWide`, which needs constant weights, the sums keep more bits than float32's would, at twice the cost.
  void rewrite(const ir::Contraction& contraction, const ir::Value& result, bool isWide);

 private:
  /// Bands and unrolled loops use one constant many times.
  struct KnownWeights {
    ir::Dims key;
    std::optional<BlockWeights> weights;
  };

  std::optional<BlockWeights> constantWeightsOf(const ir::Contraction& contraction, bool isWide);

  Rewriting& rewriting_;
  std::unordered_map<ir::Value, std::vector<KnownWeights>> known_;
};

/// Returns what the contraction makes of a finished sum, which belongs at `address` and in the output `channel`.
ir::Expr withEpilogue(const ir::Contraction& contraction, ir::Expr sum, const ir::Expr& address,
                      const ir::Expr& channel);

}  // namespace onnx2rv::backend::fixed
