// A float32 taken apart with integer operations.
#pragma once

#include <bit>

#include "ir/expr.h"

namespace onnx2rv::backend {

/// The exponent of a zero is far below any number's, so that a zero never sets the scale of a sum.
constexpr int kZeroExponent = -1000;
/// Adding the exponents of a few factors to this one leaves it above ir::kLeastNanExponent.
constexpr int kNanExponent = 1 << 24;

inline ir::Expr isNanExponent(const ir::Expr& exponent) { return exponent >= ir::kLeastNanExponent; }

/// `sign` is 0 or -1.
inline ir::Expr withSign(const ir::Expr& magnitude, const ir::Expr& sign) { return (magnitude ^ sign) - sign; }

inline int bitsOfFloat(double value) { return std::bit_cast<int32_t>(static_cast<float>(value)); }
inline ir::Expr fromBits(const ir::Expr& bits) { return bitCast(bits, ir::ElementType::Float32); }
/// The magnitude's own sign bit must be clear.
inline ir::Expr withSignOf(const ir::Expr& x, const ir::Expr& magnitude) {
  return fromBits(bitCast(magnitude, ir::ElementType::Int32) | (bitCast(x, ir::ElementType::Int32) & INT32_MIN));
}

class FloatFields {
 public:
  static constexpr int kInfinityBits = 0x7f800000;
  static constexpr int kLeastNormalBits = 0x00800000;

  explicit FloatFields(const ir::Expr& x) : bits_(bitCast(x, ir::ElementType::Int32)) {}

  const ir::Expr& bits() const { return bits_; }
  ir::Expr sign() const { return bits_ >> 31; }
  /// These bits are ordered as the magnitudes are, with the NaNs above infinity.
  ir::Expr magnitudeBits() const { return bits_ & INT32_MAX; }
  ir::Expr isNan() const { return magnitudeBits() > kInfinityBits; }
  ir::Expr isNotFinite() const { return magnitudeBits() >= kInfinityBits; }
  /// One comparison finds negative numbers, zeros, subnormals, infinities and NaNs.
  ir::Expr isNotPositiveNormal() const {
    return unsignedBits() - kLeastNormalBits > kInfinityBits - kLeastNormalBits - 1;
  }
  ir::Expr biasedExponent() const { return signedWord((unsignedBits() << 1) >> 24); }

  /// A normal number's magnitude is significand * 2^exponent, with the significand's leading one in bit 30.
  ir::Expr normalSignificand() const { return signedWord(((unsignedBits() << 8) | (int64_t{1} << 31)) >> 1); }
  ir::Expr exponent() const { return biasedExponent() - 157; }
  /// This one is right for a zero too, and takes a subnormal for a zero.
  ir::Expr significand() const { return select(equal(biasedExponent(), 0), 0, normalSignificand()); }
  /// This one marks an infinity or a NaN.
  ir::Expr exponentOrNan() const { return select(equal(biasedExponent(), 255), kNanExponent, exponent()); }

 private:
  ir::Expr unsignedBits() const { return cast(bits_, ir::ElementType::UInt32); }
  static ir::Expr signedWord(const ir::Expr& word) { return cast(word, ir::ElementType::Int32); }

  ir::Expr bits_;
};

}  // namespace onnx2rv::backend
