// The splitter's policy for little RAM: a chain of layers runs a few rows at a time, so that the tensors inside it
// never exist whole.
#pragma once

#include "ir/function.h"

namespace onnx2rv::ir {

enum class BandWidth : uint8_t {
  /// The bands are as thin as still saves RAM.
  Thin,
  /// Time counts too, and only a peak at a convolution that a pool follows is lowered.
  Wide,
};

/// Streams the chain that promises the most at the point where the most memory is in use, and returns nothing if none
/// promises anything. No row is computed twice. The promise is an estimate, so the caller should plan memory and
/// compare.
std::optional<Function> streamAtPeak(const Function& function, BandWidth width = BandWidth::Thin);

}  // namespace onnx2rv::ir
