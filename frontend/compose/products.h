// Matrix products and convolutions in ONNX's layouts, as the IR's one contraction.
#pragma once

#include "frontend/compose/window.h"

namespace onnx2rv::frontend {

/// NumPy's matmul. With `transposeRight`, the last two axes of `right` are read the other way round, at no cost.
Value matrixProduct(Builder& builder, const Value& left, const Value& right, bool transposeRight = false);

/// `input` is [N, C, ...] and `weights` is [M, C / groups, ...], with any number of spatial axes.
Value convolve(Builder& builder, const Value& input, const Value& weights, const Window& window, int64_t groups);

/// Returns [N, C, ...] as [N, ..., C].
Value channelsLast(Builder& builder, const Value& value);
/// Convolves such an input, which several convolutions can thus share. It has one or two spatial axes, and a fixed
/// width. The caller has checked the shapes, and the result is [N, M, ...].
Value convolveChannelsLast(Builder& builder, const Value& input, const Value& weights, const Window& window,
                           int64_t groups);

/// Adds one number for each channel of [N, C, ...]. An empty `bias` adds nothing.
Value withChannelBias(Builder& builder, const Value& value, const Value& bias);

}  // namespace onnx2rv::frontend
