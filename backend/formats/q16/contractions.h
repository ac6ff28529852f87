// Two ways to sum Q16.16 products in two instructions a term, neither of which can overflow.
#pragma once

#include <memory>

#include "backend/formats/arithmetic.h"

namespace onnx2rv::backend::q16 {

/// This serves any core, with `mulh` and `add` on inputs that are shifted up by the headroom that their largest leaves.
/// `inputIsNonNegative` only saves instructions; a wrong claim would cost precision, never correctness.
std::unique_ptr<Arithmetic> makeHeadroomArithmetic(Module& module, const ir::Contraction& contraction,
                                                   const ir::Value& result, bool inputIsNonNegative, Width width);

/// This serves RV64 with constant weights, with an exact `mul` and `add` in 64 bits.
std::unique_ptr<Arithmetic> makeWideArithmetic(Module& module, const ir::Contraction& contraction);

/// The most fraction bits, up to `most`, with which the constant weights of every output sum to under 2^31 in
/// magnitude. Refuses weights that Q16.16 cannot use.
int weightFraction(const ir::Contraction& contraction, int most);

/// Whether a few large elements of a constant would, at one scale for all, leave many of the others too few bits. A
/// linear model has such weights where its features are of very different sizes.
bool spansManyScales(const ir::Tensor& reals);

/// These return each output's bias, or zeros, and the most fraction bits with which all of them stay under 2^bits.
std::vector<double> biasesOf(const ir::Contraction& contraction);
int biasFraction(const std::vector<double>& biases, int bits);

/// A clamp's bound in Q16.16.
int32_t boundOf(double bound);

}  // namespace onnx2rv::backend::q16
