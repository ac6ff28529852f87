// Reading the JSON files that people write by hand, with errors that name the field.
#pragma once

#include <nlohmann/json.hpp>

#include <functional>
#include <optional>
#include <string>
#include <vector>

namespace onnx2rv {

/// Reads a text such as "4096", "0x1000", "4K" or "4 MiB".
std::optional<int64_t> parseSize(std::string text);

/// Allows comments, and any encoding that `decodeText` reads.
nlohmann::json parseJson(std::string_view text);

/// One JSON object. Reading a field consumes it, so that a mistyped one is not silently left at its default.
class JsonFields {
 public:
  using Reader = std::function<void(JsonFields&)>;

  /// `path` is where the object stands in its file, and is empty for the file itself.
  JsonFields(nlohmann::json object, std::string path);

  bool has(const std::string& key);
  nlohmann::json take(const std::string& key);
  std::string text(const std::string& key, const std::optional<std::string>& fallback = {});
  /// An absent flag is false.
  bool flag(const std::string& key);
  std::vector<std::string> texts(const std::string& key);
  /// A number may also be text, such as "0x20000000", "32K" or "4 MiB", which JSON's numbers cannot say.
  int64_t number(const std::string& key, int64_t least, std::optional<int64_t> fallback = {});
  void object(const std::string& key, const Reader& read);
  /// Reads each object of a list, which may be absent.
  void objects(const std::string& key, const Reader& read);

  /// Calls `read` on these fields, and fails if it leaves any of them unread.
  void readWith(const Reader& read);
  std::string pathOf(const std::string& key) const { return path_.empty() ? key : path_ + "." + key; }

 private:
  nlohmann::json object_;
  std::string path_;
  std::vector<std::string> known_;
};

}  // namespace onnx2rv
