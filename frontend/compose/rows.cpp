#include "frontend/compose/rows.h"

#include "ir/linear.h"

namespace onnx2rv::frontend {

Expr logSoftmaxAlong(const Value& x, const Axes& axes, const Indices& indices) {
  const Expr peak = reduceAlong(Op::Maximum, x.shape(), axes, indices, x);
  const Expr total =
      reduceAlong(Op::Sum, x.shape(), axes, indices, [&](const Indices& at) { return exp(x(at) - peak); });
  // The peak comes off first, as adding the logarithm to a large one would round it away.
  return x(indices) - peak - log(total);
}

Expr positionAlong(const Value& x, const Axes& axes, const Indices& indices) {
  return cast(flatten(pick(indices, axes), pick(x.bounds(), axes)), ElementType::Int32);
}

Expr attains(const Expr& element, const Expr& extreme) {
  return isFloat(element.type()) ? equal(element, extreme) | notEqual(element, element) : equal(element, extreme);
}

Expr positionOfExtreme(Op extreme, Tie tie, const Value& x, const Axes& axes, const Indices& indices) {
  const Expr best = reduceAlong(extreme, x.shape(), axes, indices, x);
  // A loser stands in as the position that a tie would favour least, so the result always lies inside the row.
  const int64_t worst = tie == Tie::First ? elementCount(pick(x.bounds(), axes)) - 1 : 0;
  return reduceAlong(tie == Tie::First ? Op::Minimum : Op::Maximum, x.shape(), axes, indices, [&](const Indices& at) {
    return select(attains(x(at), best), positionAlong(x, axes, at), worst);
  });
}

}  // namespace onnx2rv::frontend
