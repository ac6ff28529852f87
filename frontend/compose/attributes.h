// A node's attributes. Reading one consumes it, and the importer refuses a node that has any left: an attribute that
// we do not know might change the result.
#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "frontend/graph/model.h"

namespace onnx2rv::frontend {

class Attributes {
 public:
  explicit Attributes(std::vector<Attribute> attributes) : all_(std::move(attributes)), read_(all_.size()) {}

  /// Does not consume it.
  bool has(std::string_view name) const { return find(name).has_value(); }
  /// Consumes an attribute that cannot affect inference.
  void ignore(std::string_view name);

  // Without a default, the attribute is required.
  int64_t integer(std::string_view name, std::optional<int64_t> otherwise = {}) {
    return take(name, otherwise, "an integer");
  }
  bool flag(std::string_view name, bool otherwise = false) { return integer(name, otherwise ? 1 : 0) != 0; }
  double real(std::string_view name, std::optional<double> otherwise = {}) { return take(name, otherwise, "a float"); }
  std::string text(std::string_view name, std::optional<std::string> otherwise = {}) {
    return take(name, std::move(otherwise), "a string");
  }
  /// A string that must be one of `options`. The first is the default.
  std::string choice(std::string_view name, const std::vector<std::string>& options);
  TypedTensor tensor(std::string_view name) { return take<NamedTensor>(name, {}, "a tensor").typed(); }
  const Graph& graph(std::string_view name) { return *take<std::shared_ptr<const Graph>>(name, {}, "a graph"); }

  // A list that is absent is `otherwise`.
  std::vector<int64_t> integers(std::string_view name, std::vector<int64_t> otherwise = {}) {
    return take(name, std::optional(std::move(otherwise)), "a list of integers");
  }
  std::vector<double> reals(std::string_view name, std::vector<double> otherwise = {}) {
    return take(name, std::optional(std::move(otherwise)), "a list of floats");
  }
  std::vector<std::string> texts(std::string_view name, std::vector<std::string> otherwise = {}) {
    return take(name, std::optional(std::move(otherwise)), "a list of strings");
  }

  void requireAllRead() const;

 private:
  std::optional<size_t> find(std::string_view name) const;
  [[noreturn]] static void refuse(std::string_view name, std::string_view kind, bool present);

  template <class Kind>
  Kind take(std::string_view name, std::optional<Kind> otherwise, std::string_view kind) {
    const std::optional<size_t> index = find(name);
    if (!index && otherwise) return std::move(*otherwise);
    const Kind* value = index ? std::get_if<Kind>(&all_[*index].value) : nullptr;
    if (value == nullptr) refuse(name, kind, index.has_value());
    read_[*index] = true;
    return *value;
  }

  std::vector<Attribute> all_;
  std::vector<bool> read_;
};

}  // namespace onnx2rv::frontend
