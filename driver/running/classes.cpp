#include "driver/running/classes.h"

#include <cmath>
#include <nlohmann/json.hpp>
#include <numeric>
#include <set>
#include <sstream>

#include "data/tensor_file.h"
#include "support/algorithms.h"
#include "support/decoding.h"
#include "support/error.h"
#include "support/os/input_file.h"

namespace onnx2rv::driver {
namespace {

std::vector<std::string> namesInJson(const nlohmann::json& json) {
  std::vector<std::string> names;
  for (size_t number = 0; number < json.size(); ++number)
    names.push_back(json.is_array() ? json.at(number) : json.at(std::to_string(number)));
  return names;
}

std::vector<std::string> namesInLines(const std::string& text) {
  std::vector<std::string> names;
  std::istringstream lines(text);
  for (std::string line; std::getline(lines >> std::ws, line);)
    names.push_back(line.erase(line.find_last_not_of(" \t") + 1));
  return names;
}

}  // namespace

int64_t classCountOf(const backend::TensorDescription& slot) {
  if (slot.shape.empty() || std::ranges::any_of(slot.lengthOffsets, &std::optional<int64_t>::has_value)) return 0;
  const int64_t count = ir::elementCount(slot.shape);
  if (count > 1 && contains(slot.shape, count)) return count;
  return count > 0 && slot.shape.size() == 2 && slot.shape[1] > 1 ? slot.shape[1] : 0;
}

std::vector<std::vector<int64_t>> bestClasses(const ir::Tensor& scores, int64_t classes, int64_t count) {
  std::vector<std::vector<int64_t>> lists;
  for (int64_t first = 0; classes > 0 && first + classes <= scores.count(); first += classes) {
    std::vector<int64_t> order(classes);
    std::iota(order.begin(), order.end(), 0);
    const auto last = order.begin() + std::min(count, classes);
    std::ranges::partial_sort(order, last, {}, [&](int64_t number) {
      const double score = scores.real(first + number);
      return std::pair(std::isnan(score) ? INFINITY : -score, number);
    });
    lists.emplace_back(order.begin(), last);
  }
  return lists;
}

std::vector<int64_t> bestClass(const ir::Tensor& scores, int64_t classes) {
  std::vector<int64_t> best;
  for (const std::vector<int64_t>& list : bestClasses(scores, classes, 1)) best.push_back(list[0]);
  return best;
}

ClassNames::ClassNames(const std::filesystem::path& path) : path_(path) {
  if (path.empty()) return;
  const std::string bytes = readFile(path);
  try {
    const std::string text = decodeText(bytes);
    require(!hasLostLetters(text), "its encoding is not UTF-8, so some letters cannot be read; save it as UTF-8");
    const nlohmann::json json = nlohmann::json::parse(text, nullptr, false);
    names_ = json.is_structured() || path.extension() == ".json" ? namesInJson(nlohmann::json::parse(text))
                                                                 : namesInLines(text);
  } catch (const nlohmann::json::exception&) {
    fail(
        R"({} is not a list of names, such as ["cat", "dog"] or {{"0": "cat", "1": "dog"}}; or give one name to a line)",
        path.string());
  } catch (UserError& error) {
    error.prepend(path.string());
    throw;
  }
}

void ClassNames::requireCount(int64_t classes) const {
  require(path_.empty() || std::ssize(names_) == classes,
          "{} names {} classes, and the model has {}; give one name to a line, with no heading", path_.string(),
          names_.size(), classes);
}

std::string ClassNames::of(int64_t number) const {
  return number >= 0 && number < std::ssize(names_) ? names_[number] : std::to_string(number);
}

std::vector<int64_t> readLabels(const std::filesystem::path& path, int64_t samples, int64_t classes) {
  const ir::Tensor data = data::readTensorFile(path).typed().values;
  if (classes > 1 && data.count() == samples * classes && data.dims().back() == classes)
    return bestClass(data, classes);
  require(data.count() == samples, "{} holds {} labels, and there are {} samples; give one for each, in the same order",
          path.string(), data.count(), samples);
  for (int64_t index = 0; index < samples; ++index) {
    const double label = data.real(index);
    require(label == std::trunc(label) && (classes == 0 || (label >= 0 && label < static_cast<double>(classes))),
            "{}: label {} is {}, which is not one of the model's classes; they count from 0", path.string(), index,
            label);
  }
  return data.integers();
}

double agreementOf(const std::vector<int64_t>& first, const std::vector<int64_t>& second) {
  const double same = std::inner_product(first.begin(), first.end(), second.begin(), 0.0, std::plus(), std::equal_to());
  return first.empty() ? 1 : same / static_cast<double>(first.size());
}

Confusion confusionOf(const std::vector<int64_t>& labels, const std::vector<int64_t>& predictions, int64_t classes) {
  constexpr int64_t kFewClasses = 100;
  std::set<int64_t> shown(labels.begin(), labels.end());
  shown.insert(predictions.begin(), predictions.end());
  for (int64_t number = 0; classes <= kFewClasses && number < classes; ++number) shown.insert(number);
  Confusion confusion{{shown.begin(), shown.end()}, std::vector(shown.size(), std::vector<int64_t>(shown.size()))};
  const auto positionOf = [&](int64_t number) {
    return std::ranges::lower_bound(confusion.classes, number) - confusion.classes.begin();
  };
  for (size_t sample = 0; sample < labels.size(); ++sample)
    ++confusion.counts[positionOf(labels[sample])][positionOf(predictions[sample])];
  return confusion;
}

}  // namespace onnx2rv::driver
