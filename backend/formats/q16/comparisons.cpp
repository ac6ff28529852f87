#include "backend/formats/q16/comparisons.h"

#include <algorithm>
#include <cmath>

namespace onnx2rv::backend::q16 {
namespace {

using namespace ir;
using enum ElementType;

/// In float32, a mask of this size swallows any number that a tensor can hold.
constexpr double kLeastSwallowingMask = 0x1p40;

bool isHugeLiteral(const Fixed& x) { return x.bits.isLiteral() && maskOf(x) > 0; }

/// The literal itself, and no stand-in, at the scale of a number that has no mask.
Expr thresholdAt(const Fixed& constant, int fraction) {
  const double steps = std::copysign(std::ldexp(maskOf(constant), fraction), constant.bits.number().integer);
  return literal(Int64, std::abs(steps) < 0x1p63 ? static_cast<int64_t>(steps) : (steps < 0 ? INT64_MIN : INT64_MAX));
}

/// Where both are stand-ins, their bits say nothing of their order.
Expr compareClipped(Op op, const Fixed& a, const Fixed& b) {
  const Expr undecided = areHugeAlike(a, b);
  if (a.mask >= kLeastSwallowingMask && b.mask >= kLeastSwallowingMask) {
    const auto bySize = [&](double sign) {
      return apply(op, {literal(Float64, sign * a.mask), literal(Float64, sign * b.mask)});
    };
    return select(undecided, select(a.bits < 0, bySize(-1), bySize(1)), apply(op, {a.bits, b.bits}));
  }
  const Expr doubt = a.mask == b.mask ? undecided & notEqual(a.bits, b.bits) : undecided;
  return apply(op, {reportingWhere(doubt, a).bits, b.bits});
}

Expr compareSettled(Op op, const Fixed& a, const Fixed& b) {
  const auto [x, y] = aligned(settled(a), settled(b));
  if (!x.isMasked() && isHugeLiteral(b)) return apply(op, {wide(settled(a).bits), thresholdAt(b, settled(a).fraction)});
  if (!y.isMasked() && isHugeLiteral(a)) return apply(op, {thresholdAt(a, settled(b).fraction), wide(settled(b).bits)});
  return x.isClipped() || y.isClipped() ? compareClipped(op, x, y) : apply(op, {x.bits, y.bits});
}

/// Returns `x` with no more fraction bits than a wide number has, but zero only if it was.
Fixed keepingSign(const Fixed& x) {
  if (x.fraction <= kWideFraction) return x;
  const Expr bits = wide(rescaled(x, kWideFraction).bits);
  return {select(equal(bits, 0), wide(clamp(x.bits, -1, 1)), bits), kWideFraction};
}

}  // namespace

Expr compare(Op op, const Fixed& a, const Fixed& b, Epsilon epsilon) {
  Expr outcome = compareSettled(op, a, b);
  if (epsilon == Epsilon::None) return outcome;
  // Two small numbers that round to the same step are told apart by their fine bits. That is a guess, since the side
  // that came from a tensor has lost its own. Only an epsilon of a single fine bit asks no more than "is it zero?".
  const auto [x, y] = aligned(settled(a), settled(b));
  const int64_t small = std::max<int64_t>(std::llround(std::ldexp(kLeastResolved, x.fraction)), 1);
  const Expr close = equal(x.bits, y.bits) & (x.bits > -small) & (x.bits < small);
  const auto [fineA, fineB] = aligned(keepingSign(a), keepingSign(b));
  const Expr doubt = epsilon == Epsilon::Stored ? close : close & (abs(fineA.bits - fineB.bits) > 1);
  return select(close, apply(op, {reportingWhere(doubt, fineA).bits, fineB.bits}), outcome);
}

}  // namespace onnx2rv::backend::q16
