// The codecs that keep weights as small as the file has them: float16, bfloat16, and integers with scales.
#pragma once

#include <memory>

#include "backend/formats/weight_codecs.h"
#include "backend/machine/module.h"
#include "ir/function.h"

namespace onnx2rv::backend {

/// Returns the smallest codec that gives the contraction's weights as floats.
std::unique_ptr<WeightCodec> floatCodecFor(const ir::Contraction& contraction, const Isa& isa, Width width);

/// Returns the smallest codec that gives its constant weights as words with this many fraction bits. None of those
/// words is further from zero than a FixedPointWeights' would be.
std::unique_ptr<WeightCodec> wordCodecFor(const ir::Contraction& contraction, Module& module, int fraction,
                                          bool negatesOdd);

}  // namespace onnx2rv::backend
