// Formulas that several operators share.
#pragma once

#include "frontend/compose/tensors.h"

namespace onnx2rv::frontend {

Expr leaky(const Expr& x, const Expr& slope);
/// x, or alpha (e^(x / width) - 1) below zero.
Expr exponentialLinear(const Expr& x, double alpha, double width = 1);
Expr unitRamp(const Expr& x, double slope, double offset);
/// log(1 + e^x)
Expr softplus(const Expr& x);
Expr softsign(const Expr& x);
Expr gelu(const Expr& x, bool tanhApproximation);

/// The softmax of `element` over `axes`, at `indices`. The maximum and the sum are computed once for each row.
Expr softmaxAlong(const Shape& shape, const Axes& axes, const Indices& indices, const Formula& element);

/// An operator that applies `formula` to each element of its one input.
std::function<Results(Node&)> unary(std::function<Expr(const Expr&)> formula);
std::function<Results(Node&)> unary(Op op);
/// An operator that applies `formula` to the broadcast elements of its two inputs.
std::function<Results(Node&)> binary(std::function<Expr(const Expr&, const Expr&)> formula);
std::function<Results(Node&)> binary(Op op);

}  // namespace onnx2rv::frontend
