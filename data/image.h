// An image as a model takes it: upright, resized, and with the input's channels and layout.
#pragma once

#include <string_view>
#include <vector>

#include "data/input_form.h"

namespace onnx2rv::data {

/// A pixel from 0 to 1 becomes (pixel - mean) / deviation. Each list is empty, or has one value, or one a channel.
struct Normalization {
  std::vector<double> mean{};
  std::vector<double> deviation{};

  bool isGiven() const { return !mean.empty() || !deviation.empty(); }
};

/// A PNG or a JPEG file as float32, in the input's shape with a batch of 1.
ir::Tensor parseImage(std::string_view contents, const InputForm& input, const Normalization& normalization,
                      Notes& notes);

}  // namespace onnx2rv::data
