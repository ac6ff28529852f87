#include "frontend/compose/attributes.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include "frontend/graph/unsupported.h"
#include "support/algorithms.h"
#include "support/text.h"

namespace onnx2rv::frontend {

std::optional<size_t> Attributes::find(std::string_view name) const {
  const auto found = std::ranges::find(all_, name, &Attribute::name);
  return found == all_.end() ? std::nullopt : std::optional<size_t>(found - all_.begin());
}

void Attributes::ignore(std::string_view name) {
  if (const std::optional<size_t> index = find(name)) read_[*index] = true;
}

std::string Attributes::choice(std::string_view name, const std::vector<std::string>& options) {
  std::string chosen = text(name, options[0]);
  if (contains(options, chosen)) return chosen;
  throw Unsupported(
      fmt::format("{} = \"{}\" is not supported; it may be {}", name, printable(chosen), fmt::join(options, ", ")));
}

void Attributes::requireAllRead() const {
  std::vector<std::string> unread;
  for (size_t index = 0; index < all_.size(); ++index) {
    if (!read_[index]) unread.push_back(printable(all_[index].name));
  }
  if (unread.empty()) return;
  throw Unsupported(fmt::format(
      "the attribute {} is not supported at this opset, and might change the result; export the model without it",
      fmt::join(unread, ", ")));
}

void Attributes::refuse(std::string_view name, std::string_view kind, bool present) {
  require(present, "the required attribute {} is missing", name);
  fail("the attribute {} must be {}", name, kind);
}

}  // namespace onnx2rv::frontend
