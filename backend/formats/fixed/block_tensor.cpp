#include "backend/formats/fixed/block_tensor.h"

#include "ir/linear.h"
#include "ir/loads.h"

namespace onnx2rv::backend::fixed {

using namespace ir;

std::optional<std::pair<Expr, Expr>> BlockLayout::blockOf(const Expr& address) const {
  // With one channel the two axes around it are one, and an address may run through both.
  const Dims dims = channels > 1 ? Dims{samples, outer, channels, inner} : Dims{samples, 1, 1, outer * inner};
  const std::optional<Indices> indices = unflatten(address, dims);
  if (!indices) return std::nullopt;
  return std::pair((*indices)[0], (*indices)[2]);
}

std::vector<int64_t> BlockLayout::boundaries() const {
  if (channels == 1) return {outer * inner};
  return {inner, channels * inner, outer * channels * inner};
}

std::pair<Expr, Expr> BlockTensor::blockOf(const Expr& address) const {
  const int64_t sampleSize = layout.outer * layout.channels * layout.inner;
  return layout.blockOf(address).value_or(std::pair(address / sampleSize, address / layout.inner % layout.channels));
}

Scaled BlockTensor::at(const Expr& address) const {
  const auto [sample, channel] = blockOf(address);
  return {load(mantissas, address), exponentOf(sample, channel), slack, isNonNegative};
}

Nest splitAtBlocks(Nest nest, const BlockTensors& tensors) {
  if (nest.ordered) return nest;
  for (const Expr& load : loadsOf(nest.roots())) {
    const auto tensor = tensors.find(load.source());
    if (tensor == tensors.end()) continue;
    for (const int64_t boundary : tensor->second.layout.boundaries()) {
      if (const std::optional<Nest> split = splitAcross(nest, load.operand(0), boundary))
        return splitAtBlocks(*split, tensors);
    }
  }
  return nest;
}

}  // namespace onnx2rv::backend::fixed
