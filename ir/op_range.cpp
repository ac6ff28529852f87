// Interval arithmetic. It proves loads in bounds, and tells the backend which checks and upper halves it can drop.
#include <algorithm>
#include <optional>

#include "ir/op.h"

namespace onnx2rv::ir {
namespace {

/// The hull of a function that is monotonic in each operand.
template <class Function>
Interval overCorners(const Interval& a, const Interval& b, Function function) {
  const auto [low, high] =
      std::minmax({function(a.low, b.low), function(a.low, b.high), function(a.high, b.low), function(a.high, b.high)});
  return {low, high};
}

/// Exact wherever the product could fit a 64-bit type.
Wide boundedProduct(Wide a, Wide b) {
  Wide product = 0;
  return __builtin_mul_overflow(a, b, &product) ? Wide{1} << 100 : product;
}

/// Returns all ones, up to the top bit of a non-negative value.
Wide maskCovering(Wide value) {
  Wide mask = 0;
  while (mask < value) mask = 2 * mask + 1;
  return mask;
}

Interval clampedTo(const Interval& range, ElementType type) {
  const Interval limits = Interval::of(type);
  return {std::clamp(range.low, limits.low, limits.high), std::clamp(range.high, limits.low, limits.high)};
}

/// Ignores wrapping, and gives nothing where it knows nothing.
std::optional<Interval> exactRange(Op op, ElementType type, std::span<const Interval> operands) {
  const Interval& a = operands[0];
  const Interval& b = operands[operands.size() > 1 ? 1 : 0];
  const bool shiftIsDefined = b.within({0, bitsOf(type) - 1});
  switch (op) {
    case Op::Cast:
    case Op::BitCast:
    case Op::Overflowed:
    case Op::Minimum:
    case Op::Maximum: return a;
    case Op::Saturate: return clampedTo(a, type);
    case Op::Checked: return Interval{0, std::max<Wide>(std::min(a.high, b.high - 1), 0)};
    case Op::Negate: return Interval{-a.high, -a.low};
    case Op::Abs: return Interval{std::max<Wide>({a.low, -a.high, 0}), a.magnitude()};
    case Op::Add: return Interval{a.low + b.low, a.high + b.high};
    case Op::SaturatingAdd: return clampedTo({a.low + b.low, a.high + b.high}, type);
    case Op::Subtract: return Interval{a.low - b.high, a.high - b.low};
    case Op::Multiply: return overCorners(a, b, boundedProduct);
    case Op::Divide:
      if (b.low <= 0) return std::nullopt;
      return overCorners(a, b, [](Wide x, Wide y) { return x / y; });
    case Op::Remainder:
      if (b.low <= 0) return std::nullopt;
      return Interval{std::clamp<Wide>(a.low, 1 - b.high, 0), std::clamp<Wide>(a.high, 0, b.high - 1)};
    case Op::Min: return Interval{std::min(a.low, b.low), std::min(a.high, b.high)};
    case Op::Max: return Interval{std::max(a.low, b.low), std::max(a.high, b.high)};
    case Op::Select: return Interval{std::min(b.low, operands[2].low), std::max(b.high, operands[2].high)};
    case Op::And:
      if (a.low < 0 && b.low < 0) return std::nullopt;
      return Interval{0, a.low < 0 ? b.high : b.low < 0 ? a.high : std::min(a.high, b.high)};
    case Op::Or:
    case Op::Xor:
      if (a.low < 0 || b.low < 0) return std::nullopt;
      return Interval{0, maskCovering(std::max(a.high, b.high))};
    case Op::ShiftLeft:
      if (!shiftIsDefined) return std::nullopt;
      return overCorners(a, b, [](Wide x, Wide y) { return boundedProduct(x, Wide{1} << y); });
    case Op::ShiftRight:
      if (!shiftIsDefined) return std::nullopt;
      return overCorners(a, b, [](Wide x, Wide y) { return x >> y; });
    case Op::LeadingZeros: return Interval{0, 63};
    case Op::Sum: return Interval{std::min<Wide>(a.low, 0) * (b.high + 1), std::max<Wide>(a.high, 0) * (b.high + 1)};
    default: return std::nullopt;
  }
}

}  // namespace

Interval evaluateRange(Op op, ElementType type, std::span<const Interval> operands) {
  if (isComparison(op)) {
    const Interval& a = operands[0];
    const Interval& b = operands[1];
    const bool apart = a.high < b.low || b.high < a.low;
    if ((op == Op::Less && a.high < b.low) || (op == Op::LessEqual && a.high <= b.low) ||
        (op == Op::NotEqual && apart)) {
      return {1, 1};
    }
    if ((op == Op::Less && a.low >= b.high) || (op == Op::LessEqual && a.low > b.high) || (op == Op::Equal && apart)) {
      return {0, 0};
    }
  }
  const std::optional<Interval> exact = exactRange(op, type, operands);
  return exact && exact->fits(type) ? *exact : Interval::of(type);
}

}  // namespace onnx2rv::ir
