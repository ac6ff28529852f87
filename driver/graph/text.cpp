#include "driver/graph/text.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include "frontend/survey.h"
#include "support/algorithms.h"
#include "support/error.h"
#include "support/text.h"
#include "support/utf8.h"

namespace onnx2rv::driver {
namespace {

std::string joinedExtents(const std::vector<std::string>& extents) {
  return extents.empty() ? "scalar" : fmt::format("{}", fmt::join(extents, "x"));
}

std::string itemText(int64_t number) { return std::to_string(number); }
std::string itemText(double number) { return fmt::format("{}", static_cast<float>(number)); }
std::string itemText(const std::string& text) { return shortName(text, 40); }

}  // namespace

std::string wellFormed(std::string_view text) {
  return escapedUnless(text, [](uint32_t code) {
    return code == '\n' || code == '\t' || (!isControl(code) && code != 0xfffe && code != 0xffff);
  });
}

std::string shortName(std::string_view name, size_t most) {
  std::string text = wellFormed(printable(name));
  if (columnsOf(text) <= most) return text;
  return fmt::format("...{}", lastColumns(text, most - 3));
}

std::string operatorNameOf(const frontend::GraphNode& node) {
  return node.domain.empty() ? node.opType : node.domain + "." + node.opType;
}

std::string typeNameOf(ir::DataType type) {
  if (type == ir::DataType::Undefined) return "non-tensor";
  try {
    return std::string(nameOf(type));
  } catch (const UserError&) {
    return fmt::format("type {}", static_cast<int>(type));
  }
}

std::string shapeText(const frontend::ImportedTensor& tensor) {
  if (tensor.type == ir::DataType::Undefined) return "sequence";
  std::vector<std::string> extents;
  for (const int64_t bound : tensor.bounds) {
    const bool varies = contains(tensor.varyingAxes, extents.size());
    extents.push_back(bound == frontend::kOpenExtent ? "?" : fmt::format("{}{}", varies ? "<=" : "", bound));
  }
  return joinedExtents(extents);
}

std::string shapeText(const frontend::ValueInfo& info) {
  if (!info.shape) return "";
  std::vector<std::string> extents;
  for (const auto& [value, symbol] : *info.shape) {
    const bool named = !symbol.empty() && symbol != "?";
    extents.push_back(value ? std::to_string(*value) : named ? "(" + shortName(symbol, 24) + ")" : "?");
  }
  return joinedExtents(extents);
}

std::string valueText(const frontend::Attribute& attribute) {
  using frontend::Attribute;
  return std::visit(
      Overloaded{
          [](const Attribute::Unreadable&) { return std::string("(unreadable)"); },
          [](const Attribute::Reference& reference) { return "@" + itemText(reference.name); },
          [](const std::shared_ptr<const frontend::Graph>&) { return std::string("(graph)"); },
          [](const frontend::NamedTensor& tensor) { return fmt::format("({} tensor)", typeNameOf(tensor.type)); },
          []<class Item>(const std::vector<Item>& items) {
            constexpr size_t kLongestList = 8;
            if (items.size() > kLongestList) return fmt::format("({} values)", items.size());
            std::string text;
            for (const Item& item : items) text += (text.empty() ? "" : ",") + itemText(item);
            return "[" + text + "]";
          },
          [](const auto& item) { return itemText(item); },
      },
      attribute.value);
}

}  // namespace onnx2rv::driver
