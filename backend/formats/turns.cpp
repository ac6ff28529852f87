#include "backend/formats/turns.h"

#include <array>

#include "backend/formats/cubic_tables.h"
#include "backend/formats/float_fields.h"

namespace onnx2rv::backend {
namespace {

using namespace ir;
using enum ElementType;

/// The exponents come in groups of eight, and this is the group of 2^-15.
constexpr int kFirstGroup = 14;
constexpr int kLastGroup = 31;

/// Each group has the first 32 bits of 1 / (2 pi) that do not just add whole turns to an integer of its scale. The next
/// 32 are those of the fourth group after it.
Tensor windowsOfTurnsPerRadian() {
  constexpr int kLeadingZeros = 64;
  constexpr std::array<uint64_t, 9> kWords{0,          0,          0x28be60db, 0x9391054a, 0x7f09d5f4,
                                           0x7d4d3770, 0x36d8a566, 0x4f10e410, 0x7f9458ea};
  return generateTensor(UInt32, {kLastGroup + 9 - kFirstGroup}, [&](int64_t index) {
    const int64_t start = kLeadingZeros + 8 * (kFirstGroup + index) - 150;
    const uint64_t pair = kWords.at(start / 32) << 32 | kWords.at(start / 32 + 1);
    return Number{.integer = static_cast<int64_t>(pair << (start % 32) >> 32)};
  });
}

}  // namespace

Expr Turns::of(const Expr& radians) {
  if (!windows_) windows_ = Value(windowsOfTurnsPerRadian());
  const FloatFields x(radians);
  const Expr group = max(x.biasedExponent() >> 3, kFirstGroup) - kFirstGroup;
  const Expr integer = withSign(x.normalSignificand() >> (7 - (x.biasedExponent() & 7)), x.sign());
  const auto productWith = [&](int word) { return wide(integer) * wide(windows_({group + 4 * word})); };
  const Expr upperWord = cast(integer, UInt32) * windows_({group});
  return (productWith(2) >> 32) + productWith(1) + (wide(upperWord) << 32);
}

}  // namespace onnx2rv::backend
