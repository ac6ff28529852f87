// Gathers the inputs of a few output pixels into a panel. Padding, strides, dilation and groups all end here, and each
// input is made ready once for all output channels.
#pragma once

#include "backend/kernels/layer.h"

namespace onnx2rv::backend {

/// Scalar code lays a panel out as [term][pixel], for a tile to read with one pointer. Vectors copy a pixel's inputs
/// as they lie, which makes it [pixel][term].
Strides panelStrides(const Layer& layer, int64_t width);

/// Where the inputs of a few pixels come from.
struct PixelSource {
  int64_t rows;
  /// Whether they are first gathered into a panel at the start of the scratch, or are read where they lie.
  bool usesIm2col;

  Strides stridesIn(const Layer& layer) const {
    return usesIm2col ? panelStrides(layer, rows) : Strides{layer.inputPixelBytes(), layer.traits.inputBytes};
  }
  Reg load(MachineBuilder& code, const Layer& layer, const Address& address) const {
    return usesIm2col ? layer.arithmetic.loadFromPanel(code, address) : layer.arithmetic.loadInput(code, address);
  }
  /// Counts one such load.
  Work workOfLoad(const Layer& layer) const;
};

/// Calls `body` in a loop for every `source.rows` pixels of a set, and once more for the fewer that are left. It is
/// told their number, and gets pointers to their inputs and outputs, which it may move.
void forEachFewPixels(MachineBuilder& code, const Layer& layer, const PixelSource& source, ContractionPointers pointers,
                      const std::function<void(int64_t, const ContractionPointers&)>& body);

class Im2colPacker {
 public:
  /// Starts at the first output pixel. `input` points to the group's first channel; a panel is `width` pixels wide.
  Im2colPacker(MachineBuilder& code, const Layer& layer, Reg input, int64_t width);

  /// Fills the panel's first `count` pixels, at least one, and moves on past them.
  void pack(Reg panel, Reg count);

 private:
  struct Level {
    int64_t count;
    int64_t sourceStep;
  };

  void packPixel(Reg target);
  void packPixelNearBorder(Reg target);
  /// Copies a box of inputs to consecutive terms; without a source, writes padding.
  void copy(std::span<const Level> levels, const Address& source, const Address& target);
  /// Copies one input, or a vector of them.
  void copyInputs(const Address& source, const Address& target, const Level& level = {1, 0});
  void copyVectors(const Level& level, const Address& source, const Address& target);
  void nextPixel();

  MachineBuilder& code_;
  const Layer& layer_;
  int64_t width_;
  Strides strides_;
  /// The window's first tap: its address, and its row and column, which may lie in the padding.
  Reg window_;
  Reg row_;
  Reg column_;
};

}  // namespace onnx2rv::backend
