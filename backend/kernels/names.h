// The names of kernels in the assembly, which say what each one computes.
#pragma once

#include <string>

#include "ir/function.h"

namespace onnx2rv::backend {

/// Returns a name such as `conv3x3_s2_16to32_int8`, `depthwise3x3_64_q16` or `matmul_640to128_float32`.
std::string nameOfContraction(const ir::Contraction& contraction, const ir::Value& result);

/// Returns a name such as `copy_int8`, `gather_float32` or `maximum_exp_sum_div_q16`.
std::string nameOfNest(const ir::Nest& nest, const ir::Value& result);

}  // namespace onnx2rv::backend
