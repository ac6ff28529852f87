// NumPy's .npy format.
#pragma once

#include <string>
#include <string_view>

#include "ir/data_type.h"

namespace onnx2rv::data {

bool looksLikeNpy(std::string_view contents);
/// Takes either byte order, and C or Fortran order.
ir::TypedTensor parseNpy(std::string_view contents);
/// A type that NumPy lacks is written as the type that holds it.
std::string serializeNpy(const ir::TypedTensor& tensor);

}  // namespace onnx2rv::data
