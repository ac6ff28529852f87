// Outputs that are scores of classes: their best classes, the classes' names, and accuracy against labels.
#pragma once

#include <filesystem>
#include <optional>
#include <string>
#include <vector>

#include "backend/link/manifest.h"
#include "ir/tensor.h"

namespace onnx2rv::driver {

/// The length of the output's lists of scores: it is one list, or a batch of them. 0 for any other output.
int64_t classCountOf(const backend::TensorDescription& slot);
/// Returns, for each list of scores, its `count` best classes, the best first.
std::vector<std::vector<int64_t>> bestClasses(const ir::Tensor& scores, int64_t classes, int64_t count);
/// The best class of each list; nothing if `classes` is 0.
std::vector<int64_t> bestClass(const ir::Tensor& scores, int64_t classes);

class ClassNames {
 public:
  /// The file has one name to a line, or a JSON list, or a JSON object by number. Without a file, a class's name is its
  /// number.
  explicit ClassNames(const std::filesystem::path& path);

  void requireCount(int64_t classes) const;
  std::string of(int64_t number) const;

 private:
  std::filesystem::path path_;
  std::vector<std::string> names_;
};

/// Reads one class for each of `samples`, from a file of numbers or of one-hot rows. `classes` is 0 where it is not
/// known.
std::vector<int64_t> readLabels(const std::filesystem::path& path, int64_t samples, int64_t classes);

/// The share of positions at which the two agree.
double agreementOf(const std::vector<int64_t>& first, const std::vector<int64_t>& second);

struct Confusion {
  /// The classes of the rows and the columns. If there are many, these are only the ones that occur.
  std::vector<int64_t> classes;
  /// The counts are indexed by label, and then by prediction.
  std::vector<std::vector<int64_t>> counts;
};

Confusion confusionOf(const std::vector<int64_t>& labels, const std::vector<int64_t>& predictions, int64_t classes);

}  // namespace onnx2rv::driver
