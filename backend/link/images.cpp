#include "backend/link/images.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <array>
#include <fstream>
#include <sstream>

#include "support/error.h"
#include "support/os/elf.h"
#include "support/os/output_file.h"

namespace onnx2rv::backend {
namespace {

namespace fs = std::filesystem;

/// What the flash holds, from its origin to the last byte that is used.
std::string flashContents(const fs::path& elf, const Board& board) {
  const Memory& flash = board.chip->flash;
  const auto capacity = static_cast<uint64_t>(flash.bytes);
  std::string contents;
  for (const ElfSection& section : readLoadedSections(elf)) {
    const uint64_t offset = section.loadAddress - flash.origin;
    require(offset < capacity && section.size <= capacity - offset,
            "the firmware's section {} ({} bytes at {:#x}) lies outside the flash of {} ({} bytes at {:#x}); compile "
            "it for that board, and check that the board's linker script agrees with its description",
            section.name, section.size, section.loadAddress, board.name, flash.bytes, flash.origin);
    contents.resize(std::max<size_t>(contents.size(), offset + section.size));
    contents.replace(offset, section.size, readElfSection(elf, section));
  }
  require(!contents.empty(), "{} holds nothing to write to flash; compile it again", elf.string());
  return contents;
}

enum class HexRecord : uint8_t { Data = 0, End = 1, UpperAddress = 4 };

std::string hexLine(HexRecord type, uint16_t address, std::string_view data) {
  std::vector<uint8_t> bytes{static_cast<uint8_t>(data.size()), static_cast<uint8_t>(address >> 8),
                             static_cast<uint8_t>(address), static_cast<uint8_t>(type)};
  std::ranges::copy(data, std::back_inserter(bytes));
  uint8_t checksum = 0;
  for (const uint8_t byte : bytes) checksum -= byte;
  return fmt::format(":{:02X}{:02X}\r\n", fmt::join(bytes, ""), checksum);
}

std::string intelHexOf(std::string_view contents, uint64_t start) {
  constexpr uint64_t kLineBytes = 16;
  std::string text;
  for (uint64_t offset = 0; offset < contents.size();) {
    const uint64_t address = start + offset;
    const auto lower = static_cast<uint16_t>(address);
    if (offset == 0 || lower == 0)
      text += hexLine(HexRecord::UpperAddress, 0,
                      std::string{static_cast<char>(address >> 24), static_cast<char>(address >> 16)});
    // Lines end on multiples of their length, so that none crosses into the next 64 KiB.
    const std::string_view data = contents.substr(offset, kLineBytes - address % kLineBytes);
    text += hexLine(HexRecord::Data, lower, data);
    offset += data.size();
  }
  return text + hexLine(HexRecord::End, 0, "");
}

constexpr size_t kUf2PageBytes = 256;

struct Uf2Block {
  static constexpr uint32_t kHasFamily = 0x2000;
  static constexpr uint32_t kHasExtensions = 0x8000;

  uint64_t address;
  uint64_t index;
  uint64_t count;
  uint32_t family;
  std::string_view page;
  /// A tag that follows the page; 0 for none.
  uint32_t extension = 0;

  std::string encoded() const {
    std::string bytes;
    const auto add = [&](std::initializer_list<uint64_t> words) {
      for (const uint64_t word : words) {
        for (int shift = 0; shift < 32; shift += 8) bytes += static_cast<char>(word >> shift);
      }
    };
    add({0x0A324655, 0x9E5D5157, kHasFamily | (extension != 0 ? kHasExtensions : 0), address, kUf2PageBytes, index,
         count, family});
    bytes.append(page).append(kUf2PageBytes - page.size(), '\0');
    add({extension});
    bytes.resize(508);
    add({0x0AB16F30});
    return bytes;
  }
};

/// This works around the RP2350's erratum E10. It is the first block of a download that never ends, which makes the
/// boot ROM set up the flash. Its tag tells the ROMs that lack the fault to ignore it.
std::string absoluteBlockAt(uint64_t address) {
  constexpr uint32_t kAbsoluteFamily = 0xE48BFF57;
  constexpr uint32_t kIgnoreTag = 0x9957E304;
  return Uf2Block{address, 0, 2, kAbsoluteFamily, std::string(kUf2PageBytes, '\xEF'), kIgnoreTag}.encoded();
}

std::string uf2Of(std::string_view contents, const Chip& chip) {
  std::string file = chip.uf2AbsoluteBlock ? absoluteBlockAt(*chip.uf2AbsoluteBlock) : "";
  const size_t count = (contents.size() + kUf2PageBytes - 1) / kUf2PageBytes;
  for (size_t index = 0; index < count; ++index) {
    const size_t offset = index * kUf2PageBytes;
    file +=
        Uf2Block{chip.programAddress + offset, index, count, *chip.uf2Family, contents.substr(offset, kUf2PageBytes)}
            .encoded();
  }
  return file;
}

}  // namespace

void requireImageFormat(ImageFormat format, const Board& board) {
  if (format == ImageFormat::Elf) return;
  require(board.chip.has_value(),
          "{} has no flash, and so no {} image; choose a board that has with --board (`onnx2rv boards` lists them), or "
          "use --emit elf",
          board.name, extensionOf(format));
  if (format != ImageFormat::Uf2) return;
  require(board.chip->uf2Family.has_value(),
          "{} has no UF2 boot loader: its description names no UF2 family; use --emit bin, hex or elf", board.name);
  require(board.chip->programAddress % kUf2PageBytes == 0,
          "{}: a UF2 image must start on a multiple of {}, and not at {:#x}; use --emit bin or hex", board.name,
          kUf2PageBytes, board.chip->programAddress);
}

std::string imageOf(const fs::path& elf, ImageFormat format, const Board& board) {
  requireImageFormat(format, board);
  if (format == ImageFormat::Elf) {
    std::ostringstream whole;
    require(!(whole << std::ifstream(elf, std::ios::binary).rdbuf()).fail(), "cannot read {}", elf.string());
    return whole.str();
  }
  std::string contents = flashContents(elf, board);
  if (format == ImageFormat::Bin) return contents;
  const Chip& chip = *board.chip;
  require(chip.programAddress <= (uint64_t{1} << 32) - contents.size(),
          "{}: {} has only 32-bit addresses, and the flash is at {:#x}; use --emit bin or elf", board.name,
          extensionOf(format), chip.programAddress);
  return format == ImageFormat::Hex ? intelHexOf(contents, chip.programAddress) : uf2Of(contents, chip);
}

fs::path writeImage(const fs::path& elf, ImageFormat format, const Board& board, const fs::path& folder) {
  fs::path image = folder / fmt::format("firmware.{}", extensionOf(format));
  writeFile(image, imageOf(elf, format, board));
  return image;
}

}  // namespace onnx2rv::backend
