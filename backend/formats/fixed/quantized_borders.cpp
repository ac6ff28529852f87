#include "backend/formats/fixed/quantized_borders.h"

#include <algorithm>
#include <cmath>

#include "backend/formats/float_fields.h"
#include "ir/quantization/patterns.h"

namespace onnx2rv::backend::fixed {
namespace {

using namespace ir;
using enum ElementType;

/// The number is bits / 2^fraction, and its magnitude is at most `bound`.
struct BoundedNumber {
  Expr bits;
  int fraction;
  double bound;
  /// Whether it is more than one dequantised element, which floats give exactly.
  bool isWorthIt = true;
};

/// Returns the most fraction bits that leave such a number under 2^30.
int fractionFor(double bound) { return 29 - std::ilogb(bound); }

Expr bitsAt(const BoundedNumber& x, int fraction) {
  return fraction <= x.fraction ? x.bits >> std::min(x.fraction - fraction, 31) : x.bits << (fraction - x.fraction);
}

BoundedNumber boundedOf(double value) {
  const int fraction = fractionFor(std::abs(value));
  return {literal(Int32, std::round(std::ldexp(value, fraction))), fraction, std::abs(value), false};
}

BoundedNumber productOf(const BoundedNumber& a, const BoundedNumber& b) {
  const int first = fractionFor(a.bound) + 1;
  const int second = fractionFor(b.bound) + 1;
  return {upperWordOfProduct(bitsAt(a, first), bitsAt(b, second)), first + second - 32, a.bound * b.bound};
}

BoundedNumber sumOf(Op op, const BoundedNumber& a, const BoundedNumber& b) {
  const int fraction = fractionFor(a.bound + b.bound);
  return {apply(op, {bitsAt(a, fraction), bitsAt(b, fraction)}), fraction, a.bound + b.bound};
}

bool isQuantizedTo16Bits(const Expr& integer) {
  Expr rest = integer.op() == Op::Subtract && integer.operand(1).isLiteral() ? integer.operand(0) : integer;
  if (rest.op() == Op::Cast) rest = Expr(rest.operand(0));
  return rest.op() == Op::Load && bytesOf(rest.type()) == 2 && rest.source().encoding().isScaled();
}

class BoundedEvaluator {
 public:
  explicit BoundedEvaluator(CubicTables& tables) : tables_(tables) {}

  /// The node's operands must have been looked at before it.
  std::optional<BoundedNumber> evaluate(const Expr& node) {
    const std::optional<BoundedNumber> result = node.type() == Float32 ? find(node) : std::nullopt;
    if (!result || !(result->bound > 0x1p-40 && result->bound < 0x1p40)) return std::nullopt;
    return known_.emplace(node, *result).first->second;
  }

 private:
  std::optional<BoundedNumber> find(const Expr& node) {
    if (node.isLiteral())
      return std::isnormal(node.number().real) ? std::optional(boundedOf(node.number().real)) : std::nullopt;
    if (node.op() == Op::Cast && isInteger(node.operand(0).type()) && isQuantizedTo16Bits(node.operand(0))) {
      const Expr& steps = node.operand(0);
      return BoundedNumber{cast(steps, Int32), 0, static_cast<double>(steps.range().magnitude()), false};
    }
    const auto isKnown = [&](const Expr& operand) { return known_.contains(operand); };
    if (node.operands().empty() || !std::ranges::all_of(node.operands(), isKnown)) return std::nullopt;
    const BoundedNumber& a = known_.at(node.operand(0));
    const BoundedNumber& b = known_.at(node.operands().back());
    switch (node.op()) {
      case Op::Add:
      case Op::Subtract: return sumOf(node.op(), a, b);
      case Op::Multiply: {
        BoundedNumber product = productOf(a, b);
        product.isWorthIt = a.isWorthIt || b.isWorthIt;
        return product;
      }
      case Op::Tanh: return tanhOf(a);
      case Op::Sigmoid: {
        const std::optional<BoundedNumber> ofHalf = tanhOf({a.bits, a.fraction + 1, a.bound / 2});
        if (!ofHalf) return std::nullopt;
        return BoundedNumber{max(ofHalf->bits + (1 << kTableFraction), 0), kTableFraction + 1, ofHalf->bound};
      }
      default: return std::nullopt;
    }
  }

  /// The table runs from -8 to 8, and is right to a few millionths. A smaller argument needs more than that.
  std::optional<BoundedNumber> tanhOf(const BoundedNumber& x) {
    constexpr int kFraction = 28;
    if (x.bound < 0.5 || x.bound > 0x1p14) return std::nullopt;
    BoundedNumber inside = x;
    if (x.bound >= 7.99) {
      const int limit = (8 << x.fraction) - 1;
      inside.bits = clamp(x.bits, -limit, limit);
    }
    const auto function = [](double position) { return std::tanh(16 * position - 8); };
    const Expr position = cast(bitsAt(inside, kFraction) ^ INT32_MIN, UInt32);
    // The table may overshoot 1 a little.
    return BoundedNumber{tables_.lookUp("bounded_tanh", function, 6, position), kTableFraction, 1.001};
  }

  CubicTables& tables_;
  std::unordered_map<Expr, BoundedNumber> known_;
};

}  // namespace

Expr expandQuantizer(const Expr& node) {
  const std::optional<Quantizer> quantizer = Quantizer::of(node);
  if (!quantizer || quantizer->steps.type() != Float32 || quantizer->steps.op() != Op::Divide) return node;
  const Expr& divisor = quantizer->steps.operand(1);
  if (!divisor.isLiteral() || !(divisor.number().real > 0x1p-100 && divisor.number().real < 0x1p100)) return node;

  // With 53 bits of the reciprocal, a quotient of two float32s is never on the wrong side of a rounding boundary.
  const double reciprocal = 1 / divisor.number().real;
  const int exponent = std::ilogb(reciprocal) - 30;
  const double upper = std::floor(std::ldexp(reciprocal, -exponent));
  const double lower = std::floor(std::ldexp(std::ldexp(reciprocal, -exponent) - upper, 31));
  const FloatFields x(quantizer->steps.operand(0));
  const Expr significand = x.normalSignificand();
  const Expr product = wide(significand) * wide(literal(Int32, upper)) +
                       wide(upperWordOfProduct(significand, literal(Int32, lower)) << 1);
  const Expr quotient = cast(product >> 32, Int32);

  // It is rounded to a float32's 24 bits first, and that to the nearest step, where a tie goes to the even one.
  const Expr spare = 4 + (quotient >> 29);
  const Expr asFloat = (((quotient >> spare) + 1) & -2) << spare;
  const Expr shift = clamp(-32 - exponent - x.exponent(), 8, 31);
  const Expr steps = (asFloat + ((literal(Int32, 1) << (shift - 1)) - 1) + ((asFloat >> shift) & 1)) >> shift;
  const Expr step = clamp(withSign(steps, x.sign()) + quantizer->zero, quantizer->low, quantizer->high);
  return cast(select(x.isNan(), quantizer->low, step), node.type());
}

void BoundedFormulas::replaceIn(const Nest& nest, Rewriter& rewriter) {
  const std::vector<Expr> nodes = nodesOf(nest.value);
  const auto needsRelativePrecision = [](const Expr& node) {
    return node.op() == Op::Log || node.op() == Op::Pow || (node.op() == Op::Divide && !node.operand(1).isLiteral());
  };
  if (std::ranges::any_of(nodes, needsRelativePrecision)) return;
  BoundedEvaluator evaluator(tables_);
  for (const Expr& node : nodes) {
    const std::optional<BoundedNumber> bounded = evaluator.evaluate(node);
    if (bounded && bounded->isWorthIt) rewriter.replace(node, ldexp(bounded->bits, literal(Int32, -bounded->fraction)));
  }
}

}  // namespace onnx2rv::backend::fixed
