// The little of ELF that we read: the sections, where the program headers put them, and the functions.
#pragma once

#include <cstdint>
#include <filesystem>
#include <string>
#include <vector>

namespace onnx2rv {

struct ElfSection {
  std::string name;
  uint64_t address;
  uint64_t fileOffset;
  uint64_t size;
  /// Whether it takes memory on the target, and how that is used.
  bool allocated;
  bool executable;
  bool writable;
  /// This is false for a section that starts as zeros.
  bool stored;
  /// The place where the section's bytes are kept, which is in flash for data that start-up code copies to `address`.
  uint64_t loadAddress;
};

struct ElfFunction {
  std::string name;
  uint64_t address;
  uint64_t size;
};

bool isElf(const std::filesystem::path& path);
std::vector<ElfSection> readElfSections(const std::filesystem::path& path);
/// Those whose bytes a loader has to write.
std::vector<ElfSection> readLoadedSections(const std::filesystem::path& path);
std::string readElfSection(const std::filesystem::path& path, const ElfSection& section);
/// Reads the functions of the symbol table, local ones too.
std::vector<ElfFunction> readElfFunctions(const std::filesystem::path& path);

}  // namespace onnx2rv
