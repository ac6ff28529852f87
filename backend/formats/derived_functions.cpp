#include "backend/formats/derived_functions.h"

#include <cmath>
#include <numbers>

#include "backend/formats/float_fields.h"

namespace onnx2rv::backend {

using ir::Expr;
using ir::Op;

Expr expandDerivedFunction(const Expr& node, const ir::Rewriter::Rule& expand) {
  const Expr& x = node.operand(0);
  const auto basic = [&](Op op, const Expr& argument) { return expand(apply(op, {argument})); };
  const auto root = [&](const Expr& square) { return basic(Op::Sqrt, square); };
  // The quotient makes up for what the sum has rounded away.
  const auto logOfOnePlus = [&](const Expr& excess) {
    const Expr sum = 1 + excess;
    return select(equal(sum, 1) | equal(excess, INFINITY), excess, basic(Op::Log, sum) * (excess / (sum - 1)));
  };
  // For a large argument the 1 beside a square no longer counts, and the square may overflow.
  const auto area = [&](const Expr& size, const Expr& excess) {
    const Expr isLarge = size > 0x1p12;
    const Expr logarithm = logOfOnePlus(select(isLarge, size - 1, excess));
    return select(isLarge, logarithm + std::numbers::ln2, logarithm);
  };
  // Half of the exponential may be in range where the whole is not.
  const auto cosh = [&] {
    const Expr factor = basic(Op::Exp, abs(x) * 0.5);
    const Expr half = factor * 0.5 * factor;
    return half + 0.25 / half;
  };
  switch (node.op()) {
    case Op::Tan: return basic(Op::Sin, x) / basic(Op::Cos, x);
    case Op::Asin: return basic(Op::Atan, x / root((1 - x) * (1 + x)));
    case Op::Acos: return 2 * basic(Op::Atan, root((1 - x) / (1 + x)));
    case Op::Cosh: return cosh();
    case Op::Sinh: return withSignOf(x, basic(Op::Tanh, abs(x)) * cosh());
    case Op::Asinh: return withSignOf(x, area(abs(x), abs(x) + x * x / (1 + root(1 + x * x))));
    case Op::Acosh: return area(x, (x - 1) + root(x - 1) * root(x + 1));
    case Op::Atanh: return withSignOf(x, 0.5 * logOfOnePlus(2 * abs(x) / (1 - abs(x))));
    default: return node;
  }
}

Expr powerOfAnyBase(const Expr& x, const Expr& y, const Expr& ofFinite) {
  const FloatFields base(x);
  const FloatFields power(y);
  const Expr ofExtreme = select(equal(x, 0) ^ (y > 0), literal(x.type(), INFINITY), 0);
  const Expr size = select(equal(x, 0) | base.isNotFinite(), ofExtreme, ofFinite);
  const Expr isWhole = equal(floor(y), y);
  const Expr isOdd = isWhole & notEqual(floor(y * 0.5), y * 0.5);
  const Expr isUndefined = base.isNan() | power.isNan() | ((x < 0) & (x > -INFINITY) & logicalNot(isWhole));
  const Expr isOne = equal(y, 0) | equal(x, 1) | (equal(x, -1) & equal(abs(y), INFINITY));
  const Expr special = select(isOne, 1, select(isUndefined, NAN, select(isOdd, withSignOf(x, size), size)));
  return selectRarely(base.isNotPositiveNormal() | power.isNotFinite(), special, ofFinite);
}

}  // namespace onnx2rv::backend
