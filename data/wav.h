// Sound in WAV files.
#pragma once

#include <string_view>

#include "data/input_form.h"

namespace onnx2rv::data {

bool looksLikeWav(std::string_view contents);
/// Floats from -1 to 1, cut into samples of the input's length and with its number of channels.
ir::Tensor parseWav(std::string_view contents, const InputForm& input, Notes& notes);

}  // namespace onnx2rv::data
