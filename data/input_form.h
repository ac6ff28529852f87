// What is known of an input when its files are read, and how files that have no shape of their own come by one.
#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "ir/data_type.h"

namespace onnx2rv::data {

/// What the user should know of how a file was understood.
using Notes = std::vector<std::string>;
/// An extent that the data may choose is empty.
using OpenDims = std::vector<std::optional<int64_t>>;

struct InputForm {
  std::string name;
  ir::DataType type;
  /// The shape of one sample. Nothing where even the rank is unknown.
  std::optional<OpenDims> shape{};

  /// Returns a text such as `input "x" [1, ?, 3]`.
  std::string describe() const;
};

/// How many samples of the shape `input` an array holds, if it holds a whole number of them.
std::optional<int64_t> countSamples(const ir::Dims& data, const ir::Dims& input);
/// The shape of one sample in an array, with open extents taken from the array's.
ir::Dims sampleShapeIn(ir::Dims data, const InputForm& input);
/// One sample keeps its shape, and several are stacked along a new first axis.
ir::Dims stackedShape(int64_t samples, ir::Dims sample);

/// Elements of the input's type, with no header.
ir::Tensor parseRaw(std::string_view contents, const InputForm& input);
/// The rows of a matrix as samples, or as the rows of samples.
ir::Tensor fitTable(const ir::Tensor& table, const InputForm& input, Notes& notes);

}  // namespace onnx2rv::data
