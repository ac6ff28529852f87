// Matrix products and determinants.
#include "frontend/compose/products.h"
#include "frontend/operators/einsum.h"
#include "frontend/operators/families.h"

namespace onnx2rv::frontend {
namespace {

Results gemm(Node& node) {
  Builder& builder = node.builder();
  const Value left = node.flag("transA") ? transposed(builder, node.input(0, 2), {1, 0}) : node.input(0, 2);
  const Value product = matrixProduct(builder, left, node.input(1, 2), node.flag("transB"));
  const double alpha = node.real("alpha", 1);
  const double beta = node.real("beta", 1);
  // Before opset 7 this had to be set for the same broadcasting.
  if (node.opset() < 7) node.ignore("broadcast");
  const Value addend = beta != 0 ? node.optionalInput(2) : Value();
  if (addend) requireBroadcastsTo(addend, product.shape());
  require(isFloat(product.type()) || (alpha == std::trunc(alpha) && beta == std::trunc(beta)),
          "alpha and beta must be whole numbers for integer inputs");
  return builder.map(product.shape(), [&](const Indices& at) {
    const Expr scaled = product(at) * literal(product.type(), alpha);
    return addend ? scaled + addend.broadcast(at) * literal(product.type(), beta) : scaled;
  });
}

Results matMul(Node& node) { return matrixProduct(node.builder(), node.input(0), node.input(1)); }

/// Returns, for each of these square matrices, the row whose first element is the largest in magnitude.
Value pivotRows(Builder& builder, const Value& matrices) {
  const int64_t size = matrices.dim(1);
  return builder.map({matrices.dim(0)}, [&](const Indices& at) {
    const auto magnitude = [&](const Expr& row) { return abs(matrices({at[0], row, 0})); };
    const Expr peak = reduce(Op::Maximum, size, magnitude);
    return reduce(Op::Minimum, size, [&](const Expr& row) { return select(magnitude(row) < peak, size - 1, row); });
  });
}

/// What is left of each matrix once its pivot row has changed places with the first and cleared the first column.
Value eliminated(Builder& builder, const Value& matrices, const Value& pivots) {
  const int64_t size = matrices.dim(1) - 1;
  return builder.map({matrices.dim(0), size, size}, [&](const Indices& at) {
    const Expr pivot = pivots({at[0]});
    const Expr row = select(equal(at[1] + 1, pivot), 0, at[1] + 1);
    const Expr divisor = matrices({at[0], pivot, 0});
    const Expr ratio = matrices({at[0], row, 0}) / select(equal(divisor, 0), 1, divisor);
    return matrices({at[0], row, at[2] + 1}) - ratio * matrices({at[0], pivot, at[2] + 1});
  });
}

Results det(Node& node) {
  // Each column adds loops of its own to the program.
  constexpr int64_t kMostRows = 512;
  Builder& builder = node.builder();
  const Value x = node.input(0);
  require(x.rank() >= 2 && x.dim(-1) == x.dim(-2) && x.dim(-1) <= kMostRows,
          "the input must be square matrices of at most {} rows, but its shape is {}", kMostRows, toString(x.dims()));
  const Dims batch = pick(x.dims(), axisRange(0, x.rank() - 2));
  if (x.count() == 0) return builder.map(shapeOf(batch), [&](const Indices&) { return literal(x.type(), 1); });
  Value rest = reshaped(x, {elementCount(batch), x.dim(-1), x.dim(-1)});
  std::vector<Value> diagonal;
  while (rest.count() > 0) {
    const Value pivots = pivotRows(builder, rest);
    diagonal.push_back(builder.map({rest.dim(0), 1}, [&](const Indices& at) {
      const Expr pivot = pivots({at[0]});
      const Expr element = rest({at[0], pivot, 0});
      return select(equal(pivot, 0), element, -element);
    }));
    rest = eliminated(builder, rest, pivots);
  }
  const Value factors = reshaped(concatenated(builder, diagonal, 1), joined(batch, {x.dim(-1)}));
  return builder.map(shapeOf(batch), [&](const Indices& at) {
    return reduce(Op::Product, x.dim(-1), [&](const Expr& column) { return factors(joined(at, {column})); });
  });
}

}  // namespace

Operators matrixOperators() {
  return {
      {"Det", det},
      {"Einsum", einsum},
      {"Gemm", gemm},
      {"MatMul", matMul},
  };
}

}  // namespace onnx2rv::frontend
