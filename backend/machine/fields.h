// The fields of a 32-bit instruction, as masks.
#pragma once

#include <bit>
#include <cstdint>

namespace onnx2rv::backend {

constexpr uint32_t kMajor = 0x7f;
constexpr uint32_t kRd = 31U << 7;
constexpr uint32_t kFunct3 = 7U << 12;
constexpr uint32_t kRs1 = 31U << 15;
constexpr uint32_t kRs2 = 31U << 20;
constexpr uint32_t kRs3 = 31U << 27;
constexpr uint32_t kTop12 = 0xfffU << 20;
constexpr uint32_t kVectorType = 0xffU << 20;

constexpr uint32_t fieldOf(uint32_t word, uint32_t field) { return (word & field) >> std::countr_zero(field); }
/// Keeps as many of the value's low bits as the field holds.
constexpr uint32_t inField(int64_t value, uint32_t field) {
  return static_cast<uint32_t>(value) << std::countr_zero(field) & field;
}

/// Bits `high` down to `low` of an immediate, moved so that the lowest is bit `to`.
constexpr uint32_t movedBits(int64_t value, int high, int low, int to) {
  return inField(value >> low, ((2U << (high - low)) - 1) << to);
}

constexpr bool fitsSigned(int64_t value, int bits) { return value >> (bits - 1) == 0 || value >> (bits - 1) == -1; }

}  // namespace onnx2rv::backend
