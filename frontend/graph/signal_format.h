// What the importer must know of the number format.
#pragma once

#include <cstdint>

namespace onnx2rv::frontend {

/// Where floats are slow, a Fourier transform runs on integers. This says how it gets them from its input.
enum class SignalFormat : uint8_t {
  /// The transform stays in floats.
  Floats,
  /// The inputs are float32s, which are taken apart.
  FloatFields,
  /// The inputs are whole steps of 2^-16.
  Q16Steps,
};

}  // namespace onnx2rv::frontend
