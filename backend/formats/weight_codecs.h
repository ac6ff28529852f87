// How a contraction's weights are stored, and how a kernel turns one into a factor. That is apart from how products are
// summed, so a new way to store weights serves every arithmetic and every generator.
#pragma once

#include <cmath>

#include "backend/machine/builder.h"
#include "ir/tensor.h"
#include "support/error.h"
#include "support/os/memory.h"
#include "target/work.h"

namespace onnx2rv::backend {

/// Room for a layer's weights, which are appended in the order in which its kernel reads them.
class PackedWeights {
 public:
  explicit PackedWeights(int64_t size) : bytes_(zeroedBytes(size)) {}

  template <class Plain>
  void append(Plain weight) {
    if (bytes_.size() - filled_ < sizeof weight) bug("more weights are packed than there is room for");
    ir::writeNative(bytes_.data() + std::exchange(filled_, filled_ + sizeof weight), 0, weight);
  }

  Bytes finish() && {
    ensure(filled_ == bytes_.size(), "some weights are not packed");
    return std::move(bytes_);
  }

 private:
  Bytes bytes_;
  size_t filled_ = 0;
};

class WeightCodec {
 public:
  virtual ~WeightCodec() = default;

  virtual int bytes() const = 0;
  /// Returns what `load` takes beyond the load itself.
  virtual Work decoding() const { return {}; }
  /// About every other term of a sum is `odd`. A weight is packed and loaded with the same flag.
  virtual void pack(PackedWeights& packed, double weight, bool odd) const = 0;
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
  IntegerWeights(ir::ElementType type, int64_t zeroPoint, int factor = 1)
      : type_(type), zeroPoint_(zeroPoint), factor_(factor) {}

  int bytes() const override { return bytesOf(type_); }
  Work decoding() const override { return Work::of(InstructionClass::Alu, zeroPoint_ != 0 ? 1 : 0); }
  void pack(PackedWeights& packed, double weight, bool odd) const override;
  Reg load(MachineBuilder& code, const Address& address, bool odd) const override;

 private:
  ir::ElementType type_;
  int64_t zeroPoint_;
  int factor_;
};

/// Loads an integer of one or two bytes, less its zero point. The lanes of a vector then have two bytes.
Reg loadCentred(MachineBuilder& code, ir::ElementType type, const Address& address, int64_t zeroPoint);

}  // namespace onnx2rv::backend
