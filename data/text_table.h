// CSV, and any other text that is a table of numbers.
#pragma once

#include <string_view>

#include "data/input_form.h"

namespace onnx2rv::data {

/// A matrix of float64, or of int64 where only that is exact. Titles and headers are skipped, and what could be read in
/// two ways is refused. `expectsPairs` settles that a line such as "1,5" holds two numbers.
ir::Tensor parseTextTable(std::string_view contents, bool expectsPairs, Notes& notes);

}  // namespace onnx2rv::data
