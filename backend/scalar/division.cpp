#include "backend/scalar/division.h"

#include <bit>
#include <cmath>
#include <unordered_set>

#include "backend/scalar/float_bits.h"
#include "ir/loads.h"
#include "ir/traverse.h"

namespace onnx2rv::backend {
namespace {

using namespace ir;
using enum ElementType;

/// This is Granlund and Montgomery's method, for an int32 and a divisor of at least 2.
Expr quotientByMultiplying(const Expr& dividend, int64_t divisor) {
  const int bits = static_cast<int>(std::bit_width(static_cast<uint64_t>(divisor - 1)));
  const int64_t reciprocal = (int64_t{1} << (31 + bits)) / divisor + 1;
  // The reciprocal is too large for an int32, so the product is by 2^32 less, and the dividend makes up for that.
  const Expr product = cast(dividend, Int64) * (reciprocal - (int64_t{1} << 32));
  return ((cast(product >> 32, Int32) + dividend) >> (bits - 1)) - (dividend >> 31);
}

/// Both operands are int32s.
Expr dividedWords(Op op, const Expr& dividend, const Expr& divisor, const Isa& isa) {
  const int64_t known = divisor.isLiteral() ? divisor.number().integer : 0;
  const int64_t size = std::abs(known);
  const bool isShift = std::has_single_bit(static_cast<uint64_t>(known)) && dividend.range().low >= 0;
  if (size < 2 || isShift || !isa.canMultiply()) return apply(op, {dividend, divisor});
  const Expr bySize = quotientByMultiplying(dividend, size);
  const Expr quotient = known < 0 ? -bySize : bySize;
  return op == Op::Divide ? quotient : dividend - quotient * divisor;
}

Expr cheaperIntegerDivision(const Expr& node, const Isa& isa) {
  const Expr& dividend = node.operand(0);
  const Expr& divisor = node.operand(1);
  const Expr word = cast(dividend, Int32);
  const Expr inWords = cast(dividedWords(node.op(), word, cast(divisor, Int32), isa), node.type());
  const bool fitsWords = dividend.range().fits(Int32) && divisor.range().fits(Int32) && node.range().fits(Int32);
  if (fitsWords && divisor.isLiteral() && bytesOf(node.type()) >= 4) return inWords;
  if (node.type() != Int64 || isa.xlen() == 64 || fitsWords) return node;
  return selectRarely(notEqual(cast(word, Int64), dividend) | notEqual(divisor >> 31, 0), node, inWords);
}

/// Gives IEEE 754's quotient of two float32s from the reciprocal of the divisor's significand. The product with that is
/// at most one unit short of the whole quotient, and the remainder then says whether to round up.
Expr quotientByReciprocal(const Expr& quotient) {
  const Expr& x = quotient.operand(0);
  const Expr& y = quotient.operand(1);
  const Expr divisor = max(significandOf(y), int64_t{1} << 31);
  const Expr reciprocal = cast(literal(UInt64, INT64_MAX) / cast(divisor, UInt64), UInt32);
  const Expr isSmaller = cast(significandOf(x) < divisor, Int32);
  const Expr estimate =
      cast((cast(significandOf(x), UInt64) * cast(reciprocal, UInt64)) >> 32, UInt32) >> (8 - isSmaller);
  const Expr remainder = (significandOf(x) << (15 + isSmaller)) - estimate * (divisor >> 8);
  const Expr significand = estimate + cast(remainder > (divisor >> 9), UInt32);

  // The leading one is added to the exponent's field, which is therefore one too small.
  const Expr field = cast(biasedExponentOf(x) - isSmaller + (126 - biasedExponentOf(y)), UInt32);
  const Expr sign = (bitCast(x, UInt32) ^ bitCast(y, UInt32)) & (int64_t{1} << 31);
  const auto isAbnormal = [](const Expr& number) { return cast(biasedExponentOf(number) - 1, UInt32) > 253; };
  return selectRarely(isAbnormal(x) | isAbnormal(y) | (field > 253), quotient,
                      bitCast(sign | ((field << 23) + significand), Float32));
}

Expr cheaperFloatDivision(const Expr& node, const Nest& nest, const Isa& isa) {
  constexpr int64_t kLeastQuotients = 4;
  const Expr& divisor = node.operand(1);
  if (const std::optional<int> octaves = exponentOfPowerOfTwo(divisor))
    return node.operand(0) * std::ldexp(1, -*octaves);
  if (node.type() != Float32 || isa.floatBytes() > 0 || !isa.has("m") || nest.axes.empty()) return node;
  const Expr& innermost = nest.axes.back();
  const bool isHoisted =
      node.dependsOn(innermost) && divisor.dependsOnlyOn(std::span(nest.axes).first(nest.axes.size() - 1));
  return isHoisted && innermost.tripCount() >= kLeastQuotients ? quotientByReciprocal(node) : node;
}

}  // namespace

Nest withCheaperDivisions(const Nest& nest, const Isa& isa) {
  std::vector<Expr> addresses = nest.axes;
  addresses.push_back(nest.address);
  for (const Expr& load : loadsOf(nest.roots())) addresses.push_back(load.operand(0));
  const std::vector<Expr> nodes = nodesOf(addresses);
  const std::unordered_set<Expr> inAddresses(nodes.begin(), nodes.end());
  Rewriter cheapen([&](const Expr& node) {
    if ((node.op() != Op::Divide && node.op() != Op::Remainder) || inAddresses.contains(node)) return node;
    if (isInteger(node.type())) return cheaperIntegerDivision(node, isa);
    return node.op() == Op::Divide ? cheaperFloatDivision(node, nest, isa) : node;
  });
  return rewritten(nest, cheapen);
}

}  // namespace onnx2rv::backend
