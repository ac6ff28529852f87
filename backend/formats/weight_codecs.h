// How a contraction's weights are stored, and how a kernel turns one into a factor. That is apart from how products are
// summed, so a new way to store weights serves every arithmetic and every generator.
#pragma once

#include <cmath>

#include "backend/machine/builder.h"
#include "ir/packed_constants.h"
#include "support/error.h"
#include "support/os/memory.h"
#include "support/rounding.h"
#include "target/work.h"

namespace onnx2rv::backend {

/// At vector width the sums are vectors. An input, a weight or a channel's parameter is a scalar or a vector, as its
/// address says.
enum class Width : uint8_t { Scalar, Vector };

/// Room for a layer's weights, which are appended in the order in which its kernel reads them.
class PackedWeights {
 public:
  explicit PackedWeights(int64_t size) : bytes_(zeroedBytes(size)) {}

  template <class Plain>
  void append(Plain weight) {
    if (bytes_.size() - filled_ < sizeof weight) bug("more weights are packed than there is room for");
    ir::writeNative(bytes_.data() + std::exchange(filled_, filled_ + sizeof weight), 0, weight);
  }

  /// Two weights of 4 bits share a byte. An odd term's byte is the one that its channel's last weight began, and all
  /// the channels of a term come in turn.
  void appendNibble(uint32_t bits, bool odd) {
    if (odd) {
      bytes_.at(halfFilled_++) |= static_cast<std::byte>(bits << 4);
    } else {
      append(static_cast<uint8_t>(bits));
    }
  }
  /// Leaves zeros up to the next multiple of this many bytes.
  void alignTo(int64_t bytes) { filled_ = roundUp(static_cast<int64_t>(filled_), bytes); }
  /// Begins the weights of other channels. After an odd number of terms, the last bytes stay half empty.
  void startChannels() { halfFilled_ = filled_; }

  Bytes finish() && {
    ensure(filled_ == bytes_.size(), "some weights are not packed");
    return std::move(bytes_);
  }

 private:
  Bytes bytes_;
  size_t filled_ = 0;
  size_t halfFilled_ = 0;
};

class ScaledWeights;

class WeightCodec {
 public:
  virtual ~WeightCodec() = default;

  /// This is the size of one load. With `sharesBytes` it holds an even term's weight and that of the next term.
  virtual int bytes() const = 0;
  virtual bool sharesBytes() const { return false; }
  /// Returns what `load` takes beyond the load itself.
  virtual Work decoding() const { return {}; }
  /// Returns the registers that it needs beside the weight's own, counted as an arithmetic's temporaries are.
  virtual int temporaries(Width /*width*/) const { return 0; }
  /// Returns the codec itself if its weights need their block's scale after they are loaded.
  virtual const ScaledWeights* scaled() const { return nullptr; }

  /// Returns the numbers that `pack` takes.
  virtual ir::Tensor elementsOf(const ir::Value& weights) const { return weights.constant(); }
  /// About every other term of a sum is `odd`. A weight is packed and loaded with the same flag.
  virtual void pack(PackedWeights& packed, double weight, bool odd) const = 0;

  /// This runs once for the kernel, before any load.
  virtual void begin(MachineBuilder& /*code*/) {}
  virtual Reg load(MachineBuilder& code, const Address& address, bool odd) const = 0;
};

/// IEEE 754 floats of 4 or 8 bytes.
class FloatWeights final : public WeightCodec {
 public:
  explicit FloatWeights(int bytes) : bytes_(bytes) {}

  int bytes() const override { return bytes_; }
  void pack(PackedWeights& packed, double weight, bool odd) const override;
  Reg load(MachineBuilder& code, const Address& address, bool odd) const override;

 private:
  int bytes_;
};

/// Words with a fixed number of fraction bits, which may hold the odd weights negated.
class FixedPointWeights final : public WeightCodec {
 public:
  FixedPointWeights(int fraction, bool negatesOdd) : scale_(std::ldexp(1.0, fraction)), negatesOdd_(negatesOdd) {}

  int bytes() const override { return 4; }
  void pack(PackedWeights& packed, double weight, bool odd) const override;
  Reg load(MachineBuilder& code, const Address& address, bool odd) const override;

 private:
  double scale_;
  bool negatesOdd_;
};

/// Integers of one or two bytes. They are stored `factor` times as large, and lose their zero point as they are loaded.
class IntegerWeights final : public WeightCodec {
 public:
  IntegerWeights(ir::ElementType type, int64_t zeroPoint, int laneBytes, int factor = 1)
      : type_(type), zeroPoint_(zeroPoint), laneBytes_(laneBytes), factor_(factor) {}

  int bytes() const override { return bytesOf(type_); }
  Work decoding() const override { return Work::of(InstructionClass::Alu, zeroPoint_ != 0 ? 1 : 0); }
  int temporaries(Width width) const override { return width == Width::Vector && laneBytes_ == 4 ? 1 : 0; }
  void pack(PackedWeights& packed, double weight, bool odd) const override;
  Reg load(MachineBuilder& code, const Address& address, bool odd) const override;

 private:
  ir::ElementType type_;
  int64_t zeroPoint_;
  int laneBytes_;
  int factor_;
};

/// The integers of a packed constant, of 4, 8 or 16 bits, as they are before their scales and zero points.
class PackedIntegerWeights final : public WeightCodec {
 public:
  PackedIntegerWeights(const ir::Packing& packing, int laneBytes) : packing_(packing), laneBytes_(laneBytes) {}

  int bytes() const override { return packing_.bits() == 16 ? 2 : 1; }
  bool sharesBytes() const override { return packing_.bits() == 4; }
  Work decoding() const override { return Work::of(InstructionClass::Alu, sharesBytes() ? 1.5 : 0); }
  int temporaries(Width width) const override { return width == Width::Vector && laneBytes_ == 4 ? 1 : 0; }
  ir::Tensor elementsOf(const ir::Value& weights) const override { return weights.stored(); }
  void pack(PackedWeights& packed, double weight, bool odd) const override;
  Reg load(MachineBuilder& code, const Address& address, bool odd) const override;

 private:
  ir::Packing packing_;
  int laneBytes_;
};

/// Loads an integer of one or two bytes, less its zero point. The lanes of a vector then have `laneBytes`.
Reg loadCentred(MachineBuilder& code, ir::ElementType type, const Address& address, int64_t zeroPoint, int laneBytes);

}  // namespace onnx2rv::backend
