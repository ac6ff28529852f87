#include "backend/scalar/legalize.h"

#include <algorithm>
#include <cmath>

#include "backend/scalar/conversions.h"
#include "backend/scalar/division.h"
#include "backend/scalar/float_bits.h"

namespace onnx2rv::backend {
namespace {

using namespace ir;
using enum ElementType;

ElementType bitsTypeOf(ElementType real) { return real == Float32 ? Int32 : Int64; }
int64_t signBitOf(ElementType real) { return real == Float32 ? INT32_MIN : INT64_MIN; }

/// Applies `change` to the bits of a float.
template <class Change>
Expr onBits(const Expr& x, Change change) {
  return bitCast(change(bitCast(x, bitsTypeOf(x.type()))), x.type());
}

Expr clampedAndReported(const Expr& x, ElementType type) {
  const Interval own = Interval::of(x.type());
  const auto bound = [&](Wide value) {
    return literal(x.type(), wrappedTo(x.type(), std::clamp(value, own.low, own.high)));
  };
  const Expr clamped = clamp(x, bound(Interval::of(type).low), bound(Interval::of(type).high));
  return apply(Op::Overflowed, {cast(clamped, type), notEqual(clamped, x)});
}

/// One comparison keeps a NaN where only one operand can be one.
Expr boundedByLiteral(const Expr& extreme) {
  const size_t side = extreme.operand(0).isLiteral() ? 0 : 1;
  const Expr& bound = extreme.operand(side);
  const Expr& x = extreme.operand(1 - side);
  if (!bound.isLiteral() || std::isnan(bound.number().real)) return extreme;
  return select(extreme.op() == Op::Min ? bound < x : x < bound, bound, x);
}

class Legalizer {
 public:
  explicit Legalizer(const Isa& isa) : isa_(isa) {}

  Expr operator()(const Expr& node) const {
    if (node.operands().empty()) return node;
    const Expr& x = node.operand(0);
    const bool softFloat = isFloat(x.type()) && bytesOf(x.type()) > isa_.floatBytes();
    const bool byBits = softFloat && x.type() == Float32;
    switch (node.op()) {
      case Op::Cast: return expandConversion(node, isa_);
      case Op::Saturate: return x.type() == Int64 && node.type() == Int32 ? node : clampedAndReported(x, node.type());
      case Op::Divide:
      case Op::Remainder:
        // libgcc's 64-bit division gives no particular answer for a zero divisor.
        if (isFloat(x.type()) || bitsOf(x.type()) <= isa_.xlen()) return node;
        return select(equal(node.operand(1), 0), node.op() == Op::Divide ? Expr(-1) : x, node);
      case Op::Min:
      case Op::Max: return isFloat(x.type()) ? boundedByLiteral(node) : node;
      case Op::Abs: return isInteger(x.type()) ? select(x < 0, -x, x) : magnitude(x);
      case Op::Negate:
        return softFloat ? onBits(x, [&](const Expr& bits) { return bits ^ signBitOf(x.type()); }) : node;
      case Op::MultiplyAdd: return softFloat ? x * node.operand(1) + node.operand(2) : node;
      case Op::LeadingZeros: return leadingZeros(x);
      case Op::Round: return byBits ? node : nearest(x);
      case Op::Floor: {
        if (byBits) return node;
        const Expr rounded = nearest(x);
        return select(rounded > x, rounded - 1, rounded);
      }
      case Op::Binade: {
        const int64_t exponentBits = x.type() == Float32 ? 0x7f800000 : 0x7ff0000000000000;
        return onBits(x, [&](const Expr& bits) { return bits & exponentBits; });
      }
      default: return node;
    }
  }

 private:
  Expr magnitude(const Expr& x) const {
    if (bytesOf(x.type()) <= isa_.floatBytes()) return abs(x);
    return onBits(x, [&](const Expr& bits) { return bits & ~signBitOf(x.type()); });
  }

  /// Adding a number so large that it has no fraction rounds the sum, to even.
  Expr nearest(const Expr& x) const {
    const double large = x.type() == Float32 ? 0x1p23 : 0x1p52;
    const Expr size = magnitude(x);
    const Expr sign = bitCast(x, bitsTypeOf(x.type())) & signBitOf(x.type());
    return select(size < large,
                  onBits(
                      size + large - large, [&](const Expr& bits) { return bits | sign; }),
                  x);
  }

  Expr leadingZeros(const Expr& x) const {
    if (isa_.has("zbb") && bitsOf(x.type()) <= isa_.xlen()) return apply(Op::LeadingZeros, {x});
    if (bitsOf(x.type()) == 64) {
      const Expr high = cast(x >> 32, UInt32);
      const Expr empty = equal(high, 0);
      return leadingZeros(select(empty, cast(x, UInt32), high)) + (cast(empty, Int32) << 5);
    }
    Expr rest = cast(x, UInt32);
    Expr count = 0;
    for (int step = 4; step >= 0; --step) {
      const Expr shift = cast(rest < (int64_t{1} << (32 - (1 << step))), Int32) << step;
      rest = rest << shift;
      count = count + shift;
    }
    return count;
  }

  const Isa& isa_;
};

}  // namespace

Nest legalized(const Nest& nest, const Isa& isa) {
  std::vector<Rewriter> steps;
  if (isa.vectorBytes() > 0) steps.emplace_back(expandLdexp);
  steps.emplace_back(Legalizer(isa));
  if (isa.floatBytes() == 0) steps.emplace_back(onFloatBits);
  steps.push_back(commonSubexpressions());
  Nest legal = withCheaperDivisions(nest, isa);
  for (Rewriter& step : steps) legal = rewritten(legal, step);
  return legal;
}

}  // namespace onnx2rv::backend
