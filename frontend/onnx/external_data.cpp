#include "frontend/onnx/external_data.h"

#include <charconv>

#include "support/error.h"
#include "support/os/input_file.h"
#include "support/text.h"

namespace onnx2rv::frontend {

SharedBytes ExternalData::read(const std::vector<message::Entry>& place, int64_t size) {
  namespace fs = std::filesystem;
  std::map<std::string, std::string> entries;
  for (const auto& [key, value] : place) entries[key] = value;
  const auto number = [&](const std::string& key, int64_t value) {
    if (!entries.contains(key)) return value;
    const std::string& text = entries[key];
    const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), value);
    require(error == std::errc() && end == text.data() + text.size(), "its external {} is not a number", key);
    return value;
  };
  // A model must not be a way to read the user's other files, whether by ".." or by a link.
  std::error_code error;
  const fs::path folder = fs::weakly_canonical(fs::absolute(folder_ / "."), error);
  const fs::path inside = fs::weakly_canonical(folder / entries["location"], error).lexically_relative(folder);
  require(
      !error && !inside.empty() && *inside.begin() != "..",
      "its data is in \"{}\", outside the model's folder; copy the file there and save the model with its new place",
      printable(entries["location"]));
  require(fs::is_regular_file(folder / inside, error), "its data file {} is missing; keep it beside the model",
          printable((folder / inside).string()));
  const int64_t length = number("length", size);
  require(length == size, "its external length is {} bytes, but its shape takes {}", length, size);
  // Tied weights share their bytes, but only a few times.
  constexpr uintmax_t kMostReadings = 8;
  constexpr uintmax_t kSpareBytes = 64 << 20;
  uintmax_t& taken = bytesTakenFrom_[inside];
  require(taken <= kMostReadings * fs::file_size(folder / inside, error) + kSpareBytes,
          "the weights take the bytes of {} more than {} times over; store a shared weight once, under one name",
          printable(inside.string()), kMostReadings);
  taken += size;
  return mapFile(folder / inside, number("offset", 0), size);
}

}  // namespace onnx2rv::frontend
