#include "target/board_file.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <bit>
#include <filesystem>

#include "support/algorithms.h"
#include "support/error.h"
#include "support/text.h"
#include "target/core_file.h"
#include "target/isa.h"
#include "target/json_fields.h"
#include "target/runtime_files.h"

namespace onnx2rv {
namespace {

FlashTool flashToolOf(JsonFields& fields) {
  std::vector<std::string> command = fields.texts("command");
  const std::optional<ImageFormat> format = imageFormatNamed(fields.text("image"));
  require(format.has_value(), "{} must be elf, bin, hex or uf2", fields.pathOf("image"));
  return {std::move(command), *format, fields.text("install", "")};
}

Memory memoryOf(JsonFields& fields) {
  const Memory memory{static_cast<uint64_t>(fields.number("origin", 0)), fields.number("size", 1)};
  require(memory.origin % 8 == 0, "{} must be a multiple of 8", fields.pathOf("origin"));
  return memory;
}

Chip chipOf(JsonFields& fields, const Isa& isa) {
  Chip chip{};
  fields.object("flash", [&](JsonFields& flash) {
    chip.flash = memoryOf(flash);
    if (flash.has("waits")) {
      flash.object("waits", [&](JsonFields& waits) {
        chip.flash.waits = {waits.number("line_size", 1), waits.number("line_cycles", 0),
                            waits.number("cache_size", 0, 0)};
      });
    }
    chip.constantsOrigin = flash.number("constants_origin", 0, chip.flash.origin);
    chip.programAddress = flash.number("program_address", 0, chip.flash.origin);
  });
  fields.object("ram", [&](JsonFields& ram) { chip.ram = memoryOf(ram); });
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
    fields.object("uf2", [&](JsonFields& uf2) {
      chip.uf2Family = uf2.number("family", 0);
      if (uf2.has("absolute_block")) chip.uf2AbsoluteBlock = uf2.number("absolute_block", 0);
      chip.uf2Drive = uf2.text("drive", "");
    });
  }
  fields.objects("flash_tools", [&](JsonFields& tool) { chip.flashTools.push_back(flashToolOf(tool)); });
  return chip;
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
  JsonFields head(description, "");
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
  JsonFields(description, "").readWith([&](JsonFields& fields) {
    fields.number("format_version", 1);
    const bool derived = !fields.text("base", "").empty();
    board.name = fields.text("name");
    require(!board.name.empty() && printable(board.name) == board.name, "name must be plain text");
    board.description = fields.text("description", "");
    board.march = fields.text("march");
    const Isa isa = Isa::parse(board.march, Isa::Source::Stored);
    if (fields.has("core")) board.core = parseCore(fields.take("core"), "core");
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

}  // namespace onnx2rv
