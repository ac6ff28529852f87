// Weights that are stored as small numbers, with a scale and a zero point for each block of an output's terms. A kernel
// holds those in registers while it runs through the block.
#pragma once

#include <memory>

#include "backend/formats/arithmetic.h"

namespace onnx2rv::backend {

/// The scales and zero points of a layer, by block and then by output. The outputs of all the sets count in turn.
struct BlockTable {
  /// This many terms have one scale. It is even, unless it is all of them.
  int64_t blockLength;
  int64_t outputs;
  std::vector<double> scales;
  /// There are none if all of them are 0. The packing's offset is taken off.
  std::vector<int64_t> zeroPoints;

  int64_t blocks() const { return std::ssize(scales) / outputs; }
};

/// Returns nothing if the weights' blocks are too short to be worth it, or lie across the terms.
std::optional<BlockTable> blockTableOf(const ir::Contraction& contraction, const ir::Packing& packing);

/// The scale and any zero point of one output's block, or of those of a vector of outputs.
struct BlockScale {
  Reg scale;
  Reg zeroPoint;
};

class ScaledWeights : public WeightCodec {
 public:
  int bytes() const override { return elements_->bytes(); }
  bool sharesBytes() const override { return elements_->sharesBytes(); }
  int temporaries(Width width) const override { return elements_->temporaries(width); }
  const ScaledWeights* scaled() const override { return this; }
  ir::Tensor elementsOf(const ir::Value& weights) const override { return weights.stored(); }
  void pack(PackedWeights& packed, double weight, bool odd) const override { elements_->pack(packed, weight, odd); }
  void begin(MachineBuilder& code) override { elements_->begin(code); }
  Reg load(MachineBuilder& code, const Address& address, bool odd) const override {
    return elements_->load(code, address, odd);
  }

  const BlockTable& table() const { return table_; }
  bool hasZeroPoints() const { return !table_.zeroPoints.empty(); }
  /// Returns the scales, of four bytes each, and after them the zero points, of one.
  Bytes packTable() const;
  /// Returns the pointers to those two.
  ScalePointers pointInto(MachineBuilder& code, const Address& table) const;
  /// Loads the block's scale for the output that lies `column` past the pointers, or for `lanes` outputs from there.
  BlockScale loadScale(MachineBuilder& code, const ScalePointers& pointers, int64_t column,
                       const std::optional<Lanes>& lanes) const;

  /// Makes a factor of what `load` gave.
  virtual Reg apply(MachineBuilder& code, Reg element, const BlockScale& block, bool odd) const = 0;

 protected:
  ScaledWeights(std::unique_ptr<WeightCodec> elements, BlockTable table, Bank bank)
      : elements_(std::move(elements)), table_(std::move(table)), bank_(bank) {}

  const WeightCodec& elements() const { return *elements_; }

 private:
  std::unique_ptr<WeightCodec> elements_;
  BlockTable table_;
  /// The scales are float32s in the float registers, and int32s in the others.
  Bank bank_;
};

}  // namespace onnx2rv::backend
