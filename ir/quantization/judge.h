// Measures a quantised function's outputs against the float function's.
#pragma once

#include <span>

#include "ir/quantization/dataflow.h"
#include "ir/quantization/samples.h"

namespace onnx2rv::ir {

/// The squared error of each part of the outputs, in each of some samples. Those of several roundings about add up.
using PartErrors = std::vector<std::vector<double>>;

class Judge {
 public:
  /// `expected` is what the float function returned.
  Judge(const Dataflow& dataflow, std::vector<Sample> expected);

  size_t parts() const { return parts_.size(); }
  size_t samples() const { return expected_.size(); }
  const std::string& outputOf(size_t part) const { return parts_[part].name; }

  /// `returned` has one entry for each of `samples`, which is empty where the run failed.
  PartErrors errorsOf(const std::vector<Sample>& returned, std::span<const size_t> samples) const;

  /// Returns the root mean square of a part's error as a share of that of its values: over the samples together, or
  /// what four in five of them stay under alone, whichever is more. Of labels, it returns the share that differ.
  double shareOf(size_t part, const std::vector<double>& errors, std::span<const size_t> samples) const;

 private:
  /// The elements of an output at some of the positions along one axis.
  struct Part {
    std::string name;
    size_t output;
    bool holdsLabels;
    int64_t stride = 1;
    std::vector<bool> positions{true};
    /// These are the sums of its squares in each sample, or its number of labels.
    std::vector<double> sizes{};

    bool has(int64_t index) const { return positions[index / stride % std::ssize(positions)]; }
  };

  void addPartsOf(const Port& port, size_t output);
  double errorOf(const Part& part, const Tensor& actual, size_t sample) const;

  std::vector<Sample> expected_;
  std::vector<Part> parts_;
};

}  // namespace onnx2rv::ir
