// The samples that a user's files hold for a model's inputs.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "ir/data_type.h"
#include "ir/function.h"

namespace onnx2rv::data {

/// The contents of a data file: one sample of an input, or several.
struct Feed {
  std::string input;
  /// The file, for messages.
  std::string source;
  ir::Tensor data;
  /// The file of each sample, for an image or a folder; otherwise empty.
  std::vector<std::string> sampleNames{};
};

struct WantedInput {
  std::string name;
  ir::Dims shape;
  ir::DataType type;
  /// State needs no data, and takes at most its first value.
  bool isState;
  /// Each axis that the data chooses has its dim here. `shape` has the bound there.
  std::vector<std::optional<ir::Dim>> dims{};
};

class Samples {
 public:
  /// `option` is how the user gives a file.
  Samples(const std::vector<WantedInput>& inputs, const std::vector<Feed>& feeds, std::string_view option);

  int64_t count() const { return count_; }
  /// Returns a tensor for each input, but none for state that carries over. An input with one sample repeats it.
  std::vector<std::optional<ir::Tensor>> at(int64_t sample) const;

 private:
  struct Column {
    WantedInput input;
    std::optional<ir::Tensor> data{};
    int64_t count = 1;
    /// The shape of one sample.
    ir::Dims shape{};
  };

  std::vector<Column> columns_;
  int64_t count_ = 1;
};

}  // namespace onnx2rv::data
