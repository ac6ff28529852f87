#include "target/json_fields.h"

#include <fmt/ranges.h>

#include <charconv>
#include <map>

#include "support/algorithms.h"
#include "support/decoding.h"
#include "support/error.h"
#include "support/text.h"

namespace onnx2rv {
namespace {

constexpr int64_t kLargest = int64_t{1} << 40;

std::optional<int64_t> wholeNumber(const nlohmann::json& value) {
  if (!value.is_number() || std::abs(value.get<double>()) > kLargest) return std::nullopt;
  const auto whole = static_cast<int64_t>(value.get<double>());
  return static_cast<double>(whole) == value.get<double>() ? std::optional(whole) : std::nullopt;
}

}  // namespace

std::optional<int64_t> parseSize(std::string text) {
  std::erase_if(text, [](char character) { return character == ' ' || character == '_'; });
  for (char& character : text) character = static_cast<char>(std::tolower(static_cast<unsigned char>(character)));
  const bool hexadecimal = text.starts_with("0x");
  int64_t number = 0;
  const auto [unit, error] =
      std::from_chars(text.data() + (hexadecimal ? 2 : 0), text.data() + text.size(), number, hexadecimal ? 16 : 10);
  const std::map<std::string_view, int> shifts{{"", 0},   {"k", 10},  {"kb", 10}, {"kib", 10},
                                               {"m", 20}, {"mb", 20}, {"mib", 20}};
  if (error != std::errc() || !shifts.contains(unit) || number < 0 || number > kLargest) return std::nullopt;
  return number << shifts.at(unit);
}

nlohmann::json parseJson(std::string_view text) {
  try {
    // The library copies and prints nested values by recursion.
    const auto shallow = [](int depth, auto&&...) {
      constexpr int kDeepest = 32;
      require(depth <= kDeepest, "its brackets nest more than {} deep", kDeepest);
      return true;
    };
    return nlohmann::json::parse(decodeText(text), shallow, true, /*ignore_comments=*/true);
  } catch (const nlohmann::json::exception& error) {
    const std::string_view message = error.what();
    fail("it is not JSON: {}", printable(message.substr(message.find(' ') + 1)));
  }
}

JsonFields::JsonFields(nlohmann::json object, std::string path) : object_(std::move(object)), path_(std::move(path)) {
  require(object_.is_object(), "{} must be an object in braces", path_.empty() ? "the file" : path_);
}

bool JsonFields::has(const std::string& key) {
  appendOnce(known_, key);
  return object_.contains(key);
}

nlohmann::json JsonFields::take(const std::string& key) {
  require(has(key), "the field {} is missing; the manual's page on boards has an example", pathOf(key));
  nlohmann::json value = std::move(object_[key]);
  object_.erase(key);
  return value;
}

std::string JsonFields::text(const std::string& key, const std::optional<std::string>& fallback) {
  if (fallback && !has(key)) return *fallback;
  const nlohmann::json value = take(key);
  require(value.is_string(), "{} must be text in quotes", pathOf(key));
  return value;
}

std::vector<std::string> JsonFields::texts(const std::string& key) {
  const nlohmann::json list = take(key);
  require(list.is_array() && !list.empty() &&
              std::all_of(list.begin(), list.end(), [](auto& item) { return item.is_string(); }),
          "{} must be a list of texts in quotes", pathOf(key));
  return list;
}

bool JsonFields::flag(const std::string& key) {
  if (!has(key)) return false;
  const nlohmann::json value = take(key);
  require(value.is_boolean(), "{} must be true or false", pathOf(key));
  return value;
}

int64_t JsonFields::number(const std::string& key, int64_t least, std::optional<int64_t> fallback) {
  if (fallback && !has(key)) return *fallback;
  const nlohmann::json value = take(key);
  const std::optional<int64_t> number = value.is_string() ? parseSize(value) : wholeNumber(value);
  require(number.has_value(), R"({} is {}; write a whole number, such as 4096, "0x1000" or "4K")", pathOf(key),
          printable(value.dump()));
  require(*number >= least, "{} must be at least {}", pathOf(key), least);
  return *number;
}

void JsonFields::object(const std::string& key, const Reader& read) {
  JsonFields(take(key), pathOf(key)).readWith(read);
}

void JsonFields::objects(const std::string& key, const Reader& read) {
  if (!has(key)) return;
  const nlohmann::json list = take(key);
  require(list.is_array(), "{} must be a list", pathOf(key));
  for (size_t index = 0; index < list.size(); ++index)
    JsonFields(list[index], fmt::format("{}[{}]", pathOf(key), index)).readWith(read);
}

void JsonFields::readWith(const Reader& read) {
  read(*this);
  if (object_.empty()) return;
  fail("there is no field {}; the fields there are {}", printable(pathOf(object_.begin().key())),
       fmt::join(known_, ", "));
}

}  // namespace onnx2rv
