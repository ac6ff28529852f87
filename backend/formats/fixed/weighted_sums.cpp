#include "backend/formats/fixed/weighted_sums.h"

#include <algorithm>
#include <bit>

#include "backend/formats/scaled.h"

namespace onnx2rv::backend::fixed {
namespace {

using namespace ir;

/// With fewer products the sum is more likely a blend or a mask, whose infinities must not turn into NaNs.
constexpr int kLeastProducts = 4;
constexpr size_t kMostTerms = 16;

/// The term is `element`, times `weight` if there is one.
struct Term {
  Expr element;
  Expr weight;
  bool isNegated;
};

bool isConstantLoad(const Expr& node) { return node.op() == Op::Load && node.source().isConstant(); }

/// Returns false if the sum has any other kind of term.
bool collectTerms(const Expr& node, const Expr& weight, bool isNegated, std::vector<Term>& terms) {
  if (terms.size() >= kMostTerms) return false;
  if (node.op() == Op::Load) {
    terms.push_back({node, weight, isNegated});
    return true;
  }
  if (node.op() == Op::Negate) return collectTerms(node.operand(0), weight, !isNegated, terms);
  if (weight) return false;
  if (node.op() == Op::Multiply && isConstantLoad(node.operand(1)))
    return collectTerms(node.operand(0), node.operand(1), isNegated, terms);
  if (node.op() != Op::Add && node.op() != Op::Subtract) return false;
  return collectTerms(node.operand(0), {}, isNegated, terms) &&
         collectTerms(node.operand(1), {}, isNegated != (node.op() == Op::Subtract), terms);
}

Expr fusedSum(const std::vector<Term>& terms) {
  std::vector<Scaled> sizes;
  std::vector<Expr> signs;
  Expr largest;
  for (const auto& [element, weight, isNegated] : terms) {
    const FloatFields x(element);
    if (weight) {
      const FloatFields factor(weight);
      sizes.push_back({upperWordOfProduct(x.significand(), factor.significand()),
                       x.exponentOrNan() + (factor.exponentOrNan() + 32)});
      signs.push_back((x.bits() ^ factor.bits()) >> 31);
    } else {
      sizes.push_back({x.significand() >> 1, x.exponentOrNan() + 1});
      signs.push_back(x.sign());
    }
    largest = largest ? max(largest, sizes.back().exponent) : sizes.back().exponent;
  }
  const Expr exponent = largest + (static_cast<int>(std::bit_width(terms.size() - 1)) - 1);
  Expr sum = literal(ElementType::Int32, 0);
  for (size_t index = 0; index < terms.size(); ++index) {
    // The signs come after the shifts, so that the errors of those do not all point one way.
    const Expr term = withSign(alignedTo(sizes[index], exponent), signs[index]);
    sum = terms[index].isNegated ? sum - term : sum + term;
  }
  return ldexp(sum, exponent);
}

}  // namespace

void fuseWeightedSums(const Nest& nest, Rewriter& rewriter) {
  for (const Expr& node : nodesOf(nest.value)) {
    std::vector<Term> terms;
    if (node.type() != ElementType::Float32 || !collectTerms(node, {}, false, terms)) continue;
    const auto isProduct = [](const Term& term) { return static_cast<bool>(term.weight); };
    if (std::ranges::count_if(terms, isProduct) >= kLeastProducts) rewriter.replace(node, fusedSum(terms));
  }
}

}  // namespace onnx2rv::backend::fixed
