// One contraction as the tiled and the depthwise generator both see it.
#pragma once

#include "backend/formats/arithmetic.h"
#include "backend/goal.h"

namespace onnx2rv::backend {

/// How a tile finds its factors of one kind, in bytes: from one pixel or channel to the next, and from term to term.
struct Strides {
  int64_t across;
  int64_t along;
};

/// What a vector of sums runs over.
enum class InLanes : uint8_t { Channels, Pixels };

/// Whether each output pixel reads just the input pixel of the same number, as in a matrix product.
bool isPointwise(const ir::Contraction& operation, const ir::Value& result);

struct Layer {
  Layer(const ir::Contraction& operation, const ir::Value& result, Arithmetic& arithmetic, Goal goal);

  const ir::Contraction& operation;
  Arithmetic& arithmetic;
  Arithmetic::Traits traits;
  Goal goal;

  int64_t images, inputRows, inputColumns, channels;
  int64_t outputRows, outputColumns, outputs;
  /// Of weights.
  int64_t sets;
  int64_t terms;
  bool pointwise;
  /// A layer with the same weights and at least as many pixels, which decides how the weights are laid out.
  const Layer* pattern = nullptr;
  /// Whether the weights are laid out as is best for a single row, to serve any number of them.
  bool isBlock = false;

  int64_t inputPixelBytes() const { return channels * traits.inputBytes; }
  int64_t inputRowBytes() const { return inputColumns * inputPixelBytes(); }
  int64_t outputPixelBytes() const { return outputs * traits.outputBytes; }
  int64_t groupOutputs() const { return outputs / operation.groups; }
  int64_t pixelsPerSet() const { return images / sets * outputRows * outputColumns; }
  bool isPointwise() const { return pointwise; }
  /// Whether the kernel is told how many terms or outputs there are.
  bool isCounted() const { return operation.lengths.any(); }

  bool usesVectors() const { return traits.width == Width::Vector; }
  /// For this many neighbouring channels; nothing at scalar width.
  std::optional<Lanes> lanesFor(int64_t channels, const Isa& isa) const;
  /// The registers that a value of those channels takes, which are also the cycles of an operation on it.
  int64_t registersFor(int64_t channels, int elementBytes, const Isa& isa) const;
  /// The numbers of channels that a vector may hold, one for each size of group.
  std::vector<int64_t> laneChoices(int64_t channels, const Isa& isa) const;
  /// `count` vectors of sums, at the start of the channels that `parameters` points to.
  std::vector<Reg> startVectorSums(MachineBuilder& code, int64_t count, const Lanes& lanes, Reg parameters) const;

  /// How far the output must start before the input for the two to overlap, if a pixel's input is read for the last
  /// time before the output `pixelsAhead` pixels after it is written.
  int64_t overlapLead(int64_t pixelsAhead) const;

  /// Rescales, adds the residual, clamps and stores a tile. `sums[column][row]` belongs `row` pixels and `column`
  /// channels past `pointers.output`. A vector counts as one pixel or one channel.
  void finishTile(MachineBuilder& code, std::vector<std::vector<Reg>> sums, const ContractionPointers& pointers,
                  InLanes inLanes = InLanes::Channels) const;
};

/// What a generator has decided, beside the code that it wrote.
struct LayerLayout {
  /// Empty for weights that are computed at run time.
  Bytes packedWeights;
  int64_t scratchBytes = 0;
  std::optional<int64_t> overlapLead;
};

/// The register-tiled contraction, which takes any layer.
LayerLayout emitTiled(MachineBuilder& code, const Layer& layer, const ContractionPointers& pointers);

/// Channels where there are enough of them, and otherwise pixels; nothing, for a layer that vectors would not help.
std::optional<InLanes> chooseLanes(const ir::Contraction& operation, const ir::Value& result);
/// With pixels in the lanes.
LayerLayout emitNarrow(MachineBuilder& code, const Layer& layer, const ContractionPointers& pointers);

/// For layers in which each channel has one filter of its own.
bool suitsDepthwise(const Layer& layer);
LayerLayout emitDepthwise(MachineBuilder& code, const Layer& layer, const ContractionPointers& pointers);

}  // namespace onnx2rv::backend
