// The geometry that convolutions and pools share.
#pragma once

#include "frontend/compose/tensors.h"

namespace onnx2rv::frontend {

/// One entry for each spatial axis.
struct Window {
  std::vector<WindowAxis> axes;
  /// The padding after the last element.
  Dims trailingPadding;
  Shape outputs;

  Dims sizes() const;
  /// Fails on a run-time length.
  Dims outputDims() const;
};

/// An attribute with one positive number for each spatial axis, by default 1.
Dims perAxisAttribute(Node& node, std::string_view name, size_t axisCount);

/// Reads strides, dilations, pads and auto_pad, for a window of `sizes` over the spatial axes of `input`, [N, C, ...].
Window readWindow(Node& node, const Value& input, const Dims& sizes, bool ceilMode = false);

}  // namespace onnx2rv::frontend
