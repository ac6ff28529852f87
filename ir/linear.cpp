#include "ir/linear.h"

#include <algorithm>
#include <cstdlib>

namespace onnx2rv::ir {
namespace {

/// Arithmetic that may wrap is not linear, and the range of a node that may wrap is that of its whole type.
bool mayWrap(const Expr& index) { return Interval::of(index.type()).within(index.range()); }

void collect(const Expr& index, int64_t stride, Linear& sum) {
  const Op op = mayWrap(index) || isLongSum(index) ? Op::Variable : index.op();
  if (op == Op::Literal) {
    sum.offset += stride * index.number().integer;
  } else if (op == Op::Add || op == Op::Subtract) {
    collect(index.operand(0), stride, sum);
    collect(index.operand(1), op == Op::Add ? stride : -stride, sum);
  } else if (op == Op::Negate) {
    collect(index.operand(0), -stride, sum);
  } else if (op == Op::Multiply && (index.operand(0).isLiteral() || index.operand(1).isLiteral())) {
    const size_t constant = index.operand(0).isLiteral() ? 0 : 1;
    collect(index.operand(1 - constant), stride * index.operand(constant).number().integer, sum);
  } else if (const auto same = std::ranges::find(sum.terms, index, &Linear::Term::factor); same != sum.terms.end()) {
    same->stride += stride;
  } else {
    sum.terms.push_back({index, stride});
  }
}

}  // namespace

Linear Linear::of(const Expr& index) {
  Linear sum;
  collect(index, 1, sum);
  std::erase_if(sum.terms, [](const Term& term) { return term.stride == 0; });
  std::ranges::stable_sort(sum.terms, std::greater(), [](const Term& term) { return std::abs(term.stride); });
  return sum;
}

Expr Linear::toExpr() const {
  Expr sum = literal(ElementType::Int32, 0);
  for (const Term& term : terms) sum = sum + term.factor * term.stride;
  return sum + offset;
}

bool Linear::isAffine() const {
  return std::ranges::all_of(terms, [](const Term& term) { return term.factor.op() == Op::Variable; });
}

int64_t Linear::strideOf(const Expr& factor) const {
  const auto term = std::ranges::find(terms, factor, &Term::factor);
  return term == terms.end() ? 0 : term->stride;
}

bool Linear::operator==(const Linear& other) const {
  return offset == other.offset && terms.size() == other.terms.size() &&
         std::ranges::all_of(terms, [&](const Term& term) { return other.strideOf(term.factor) == term.stride; });
}

Expr flatten(const Indices& indices, const Dims& dims) {
  const Dims strides = stridesOf(dims);
  Expr address = literal(ElementType::Int32, 0);
  for (size_t axis = 0; axis < dims.size(); ++axis) address = address + indices[axis] * strides[axis];
  return Linear::of(address).toExpr();
}

std::optional<Indices> unflatten(const Expr& address, const Dims& dims) {
  if (elementCount(dims) == 0) return std::nullopt;
  const Linear linear = Linear::of(address);
  const Dims strides = stridesOf(dims);
  // The lowest address gives each axis its start, and every term moves up from there by the digits of its stride.
  const auto lowest = static_cast<int64_t>(linear.toExpr().range().low);
  const auto digit = [&](int64_t number, size_t axis) {
    return axis == 0 ? number / strides[0] : number / strides[axis] % dims[axis];
  };
  Indices indices;
  for (size_t axis = 0; axis < dims.size(); ++axis) {
    Linear index{.offset = digit(lowest, axis), .terms = {}};
    for (const auto& [factor, stride] : linear.terms) {
      const int64_t step = digit(std::abs(stride), axis) * (stride < 0 ? -1 : 1);
      if (step == 0) continue;
      index.terms.push_back({factor, step});
      index.offset -= step * static_cast<int64_t>(stride < 0 ? factor.range().high : factor.range().low);
    }
    indices.push_back(index.toExpr());
    if (!indices.back().range().within({0, dims[axis] - 1})) return std::nullopt;
  }
  // A factor with one possible value is a check, and must not be lost.
  if (!(Linear::of(flatten(indices, dims)) == linear)) return std::nullopt;
  return indices;
}

}  // namespace onnx2rv::ir
