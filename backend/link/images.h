// A firmware in the forms that flashing tools take: raw bytes, Intel HEX and UF2.
#pragma once

#include <filesystem>
#include <string>

#include "target/boards.h"

namespace onnx2rv::backend {

/// Fails unless the board can take such an image.
void requireImageFormat(ImageFormat format, const Board& board);

/// The contents of the file. Boot blocks and magic words are the business of the board's own files, and so in the ELF.
std::string imageOf(const std::filesystem::path& elf, ImageFormat format, const Board& board);

/// Writes firmware.elf, firmware.bin or the like in `folder`, and returns its path.
std::filesystem::path writeImage(const std::filesystem::path& elf, ImageFormat format, const Board& board,
                                 const std::filesystem::path& folder);

}  // namespace onnx2rv::backend
