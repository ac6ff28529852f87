#include "driver/board_file.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <bit>
#include <charconv>
#include <filesystem>
#include <nlohmann/json.hpp>

#include "backend/isa.h"
#include "driver/runtime_files.h"
#include "driver/workshop/images.h"
#include "frontend/files/encoding.h"
#include "ir/error.h"
#include "ir/support.h"

namespace onnx2rv::driver {
namespace {

/// One JSON object. Reading a field consumes it, so that a mistyped one is not silently left at its default.
class Fields {
 public:
  Fields(nlohmann::json object, std::string path) : object_(std::move(object)), path_(std::move(path)) {
    require(object_.is_object(), "{} must be an object in braces", path_.empty() ? "the file" : path_);
  }

  bool has(const std::string& key) {
    appendOnce(known_, key);
    return object_.contains(key);
  }

  std::string text(const std::string& key, const std::optional<std::string>& fallback = {}) {
    if (fallback && !has(key)) return *fallback;
    const nlohmann::json value = take(key);
    require(value.is_string(), "{} must be text in quotes", pathOf(key));
    return value;
  }

  /// Also as text, such as "0x20000000", "32K" or "4 MiB", which JSON's numbers cannot say.
  int64_t number(const std::string& key, int64_t least, std::optional<int64_t> fallback = {}) {
    if (fallback && !has(key)) return *fallback;
    const nlohmann::json value = take(key);
    const std::optional<int64_t> number = value.is_string() ? parseNumber(value) : wholeNumber(value);
    require(number.has_value(), R"({} is {}; write a whole number, such as 4096, "0x1000" or "4K")", pathOf(key),
            printable(value.dump()));
    require(*number >= least, "{} must be at least {}", pathOf(key), least);
    return *number;
  }

  std::vector<std::string> texts(const std::string& key) {
    const nlohmann::json list = take(key);
    require(list.is_array() && !list.empty() &&
                std::all_of(list.begin(), list.end(), [](auto& item) { return item.is_string(); }),
            "{} must be a list of texts in quotes", pathOf(key));
    return list;
  }

  /// `read` takes the Fields of the object under `key`.
  template <class Read>
  void object(const std::string& key, Read read) {
    Fields(take(key), pathOf(key)).readWith(read);
  }

  template <class Read>
  void objects(const std::string& key, Read read) {
    if (!has(key)) return;
    const nlohmann::json list = take(key);
    require(list.is_array(), "{} must be a list", pathOf(key));
    for (size_t index = 0; index < list.size(); ++index)
      Fields(list[index], fmt::format("{}[{}]", pathOf(key), index)).readWith(read);
  }

  template <class Read>
  void readWith(Read read) {
    read(*this);
    if (object_.empty()) return;
    fail("there is no field {}; the fields there are {}", printable(pathOf(object_.begin().key())),
         fmt::join(known_, ", "));
  }

  std::string pathOf(const std::string& key) const { return path_.empty() ? key : path_ + "." + key; }

 private:
  static constexpr int64_t kLargest = int64_t{1} << 40;

  nlohmann::json take(const std::string& key) {
    require(has(key), "the field {} is missing; the manual's page on boards has an example", pathOf(key));
    nlohmann::json value = std::move(object_[key]);
    object_.erase(key);
    return value;
  }

  static std::optional<int64_t> wholeNumber(const nlohmann::json& value) {
    if (!value.is_number() || std::abs(value.get<double>()) > kLargest) return std::nullopt;
    const auto whole = static_cast<int64_t>(value.get<double>());
    return static_cast<double>(whole) == value.get<double>() ? std::optional(whole) : std::nullopt;
  }

  static std::optional<int64_t> parseNumber(std::string text) {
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

  nlohmann::json object_;
  std::string path_;
  std::vector<std::string> known_;
};

FlashTool flashToolOf(Fields& fields) {
  std::vector<std::string> command = fields.texts("command");
  const std::optional<ImageFormat> format = imageFormatNamed(fields.text("image"));
  require(format.has_value(), "{} must be elf, bin, hex or uf2", fields.pathOf("image"));
  return {std::move(command), *format, fields.text("install", "")};
}

Memory memoryOf(Fields& fields) {
  const Memory memory{static_cast<uint64_t>(fields.number("origin", 0)), fields.number("size", 1)};
  require(memory.origin % 8 == 0, "{} must be a multiple of 8", fields.pathOf("origin"));
  return memory;
}

Chip chipOf(Fields& fields, const backend::Isa& isa) {
  Chip chip{};
  fields.object("flash", [&](Fields& flash) {
    chip.flash = memoryOf(flash);
    chip.constantsOrigin = flash.number("constants_origin", 0, chip.flash.origin);
    chip.programAddress = flash.number("program_address", 0, chip.flash.origin);
  });
  fields.object("ram", [&](Fields& ram) { chip.ram = memoryOf(ram); });
  const auto endOf = [](const Memory& memory) { return memory.origin + memory.bytes; };
  require(endOf(chip.flash) <= chip.ram.origin || endOf(chip.ram) <= chip.flash.origin, "flash and ram overlap");
  require(isa.xlen() == 64 || std::max(endOf(chip.flash), endOf(chip.ram)) <= uint64_t{1} << 32,
          "flash and ram must end within the 4 GiB that RV32 can address");

  chip.clockHertz = fields.number("clock_hz", 1);
  chip.baud = static_cast<int>(std::min<int64_t>(fields.number("baud", 1, 115200), INT32_MAX));
  chip.cycleBits = static_cast<int>(std::min<int64_t>(fields.number("cycle_bits", 16, 64), 64));
  chip.harts = static_cast<int>(std::min<int64_t>(fields.number("harts", 1, 1), kMostHarts));
  chip.trapAlignment = fields.number("trap_alignment", 4, 4);
  require(std::has_single_bit(static_cast<uint64_t>(chip.trapAlignment)), "trap_alignment must be a power of two");
  chip.qemuMachine = fields.text("qemu_machine", "");
  if (fields.has("uf2")) {
    fields.object("uf2", [&](Fields& uf2) {
      chip.uf2Family = uf2.number("family", 0);
      if (uf2.has("absolute_block")) chip.uf2AbsoluteBlock = uf2.number("absolute_block", 0);
      chip.uf2Drive = uf2.text("drive", "");
    });
  }
  fields.objects("flash_tools", [&](Fields& tool) { chip.flashTools.push_back(flashToolOf(tool)); });
  return chip;
}

nlohmann::json parseJson(std::string_view text) {
  try {
    // The library copies and prints nested values by recursion.
    const auto shallow = [](int depth, auto&&...) {
      constexpr int kDeepest = 32;
      require(depth <= kDeepest, "its brackets nest more than {} deep", kDeepest);
      return true;
    };
    return nlohmann::json::parse(frontend::decodeText(text), shallow, true, /*ignore_comments=*/true);
  } catch (const nlohmann::json::exception& error) {
    const std::string_view message = error.what();
    fail("it is not JSON: {}", printable(message.substr(message.find(' ') + 1)));
  }
}

/// The built-in board's description, changed by the fields that `own` gives.
nlohmann::json onTopOf(const std::string& base, const nlohmann::json& own) {
  nlohmann::json merged = parseJson(runtimeFiles().at(fmt::format("boards/{}/board.json", base)));
  for (const char* key : {"format_version", "name", "sources"}) merged.erase(key);
  merged.merge_patch(own);
  return merged;
}

}  // namespace

Board parseBoardFile(std::string_view text, const std::function<std::string(const std::string&)>& readSource) {
  nlohmann::json description = parseJson(text);
  Fields head(description, "");
  const int64_t version = head.number("format_version", 1);
  require(version <= kBoardFileVersion, "it is in format {}, and this onnx2rv reads up to {}; upgrade onnx2rv", version,
          kBoardFileVersion);

  Board board;
  if (head.has("base")) {
    const std::vector<Board> boards = builtInBoards();
    const auto base = std::ranges::find(boards, head.text("base"), &Board::name);
    require(base != boards.end() && base->chip, "base must name a built-in chip; `onnx2rv boards` lists them");
    board.sources = base->sources;
    description = onTopOf(base->name, description);
  }
  Fields(description, "").readWith([&](Fields& fields) {
    fields.number("format_version", 1);
    const bool derived = !fields.text("base", "").empty();
    board.name = fields.text("name");
    require(!board.name.empty() && printable(board.name) == board.name, "name must be plain text");
    board.description = fields.text("description", "");
    board.march = fields.text("march");
    const backend::Isa isa = backend::Isa::parse(board.march, backend::Isa::Source::Stored);
    if (fields.has("flash")) board.chip = chipOf(fields, isa);
    if (derived && !fields.has("sources")) return;
    board.sources.clear();
    for (const std::string& source : fields.texts("sources")) {
      const std::filesystem::path path(source);
      require(contains(std::vector<std::string>{".c", ".h", ".S", ".ld"}, path.extension().string()),
              "sources: {} is not a .c, .h, .S or .ld file", printable(source));
      require(board.sources.emplace(path.filename(), readSource(source)).second, "sources: two files are named {}",
              printable(path.filename().string()));
    }
  });
  return board;
}

}  // namespace onnx2rv::driver
