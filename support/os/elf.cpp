#include "support/os/elf.h"

#include <fcntl.h>
#include <gelf.h>

#include <fstream>
#include <memory>

#include "support/error.h"
#include "support/os/descriptor.h"
#include "support/os/input_file.h"

namespace onnx2rv {
namespace {

namespace fs = std::filesystem;

class ElfFile {
 public:
  explicit ElfFile(const fs::path& path) : path_(path), file_(open(path.c_str(), O_RDONLY | O_CLOEXEC)) {
    elf_version(EV_CURRENT);
    elf_.reset(elf_begin(file_.number(), ELF_C_READ, nullptr));
    GElf_Ehdr header{};
    requireWhole(elf_ && gelf_getehdr(elf_.get(), &header) != nullptr);
    require(header.e_machine == EM_RISCV, "{} is not a RISC-V program; make one with `onnx2rv compile`", path.string());
    // libelf finds no sections where their table lies past the end of the file.
    requireWhole(elf_getshdrstrndx(elf_.get(), &sectionNames_) == 0 && elf_nextscn(elf_.get(), nullptr) != nullptr);
  }

  std::vector<ElfSection> sections() const {
    std::vector<ElfSection> sections;
    for (Elf_Scn* section = nullptr; (section = elf_nextscn(elf_.get(), section)) != nullptr;) {
      const GElf_Shdr header = headerOf(section);
      sections.push_back({.name = nameAt(sectionNames_, header.sh_name),
                          .address = header.sh_addr,
                          .fileOffset = header.sh_offset,
                          .size = header.sh_size,
                          .allocated = (header.sh_flags & SHF_ALLOC) != 0,
                          .executable = (header.sh_flags & SHF_EXECINSTR) != 0,
                          .writable = (header.sh_flags & SHF_WRITE) != 0,
                          .stored = header.sh_type != SHT_NOBITS,
                          .loadAddress = loadAddressOf(header)});
    }
    return sections;
  }

  std::vector<ElfFunction> functions() const {
    std::vector<ElfFunction> functions;
    for (Elf_Scn* section = nullptr; (section = elf_nextscn(elf_.get(), section)) != nullptr;) {
      const GElf_Shdr header = headerOf(section);
      if (header.sh_type != SHT_SYMTAB) continue;
      Elf_Data* const table = elf_getdata(section, nullptr);
      requireWhole(table != nullptr);
      GElf_Sym symbol{};
      for (int index = 0; gelf_getsym(table, index, &symbol) != nullptr; ++index) {
        if (GELF_ST_TYPE(symbol.st_info) == STT_FUNC)
          functions.push_back({nameAt(header.sh_link, symbol.st_name), symbol.st_value, symbol.st_size});
      }
    }
    return functions;
  }

 private:
  void requireWhole(bool isWhole) const {
    require(isWhole, "{} is cut short or damaged; compile it again", path_.string());
  }

  GElf_Shdr headerOf(Elf_Scn* section) const {
    GElf_Shdr header{};
    requireWhole(gelf_getshdr(section, &header) != nullptr);
    return header;
  }

  std::string nameAt(size_t table, size_t offset) const {
    const char* const name = elf_strptr(elf_.get(), table, offset);
    requireWhole(name != nullptr);
    return name;
  }

  uint64_t loadAddressOf(const GElf_Shdr& section) const {
    GElf_Phdr segment{};
    for (int index = 0; gelf_getphdr(elf_.get(), index, &segment) != nullptr; ++index) {
      const uint64_t offset = section.sh_offset - segment.p_offset;
      if (segment.p_type == PT_LOAD && section.sh_offset >= segment.p_offset && offset < segment.p_filesz)
        return segment.p_paddr + offset;
    }
    return section.sh_addr;
  }

  fs::path path_;
  Descriptor file_;
  std::unique_ptr<Elf, int (*)(Elf*)> elf_{nullptr, elf_end};
  size_t sectionNames_ = 0;
};

}  // namespace

bool isElf(const fs::path& path) {
  std::error_code error;
  std::string magic(SELFMAG, '\0');
  return fs::is_regular_file(path, error) && std::ifstream(path).read(magic.data(), SELFMAG) && magic == ELFMAG;
}

std::vector<ElfSection> readElfSections(const fs::path& path) { return ElfFile(path).sections(); }

std::vector<ElfSection> readLoadedSections(const fs::path& path) {
  std::vector<ElfSection> sections = readElfSections(path);
  std::erase_if(sections,
                [](const ElfSection& section) { return !section.allocated || !section.stored || section.size == 0; });
  return sections;
}

std::string readElfSection(const fs::path& path, const ElfSection& section) {
  return readFile(path, static_cast<int64_t>(section.fileOffset), static_cast<int64_t>(section.size));
}

std::vector<ElfFunction> readElfFunctions(const fs::path& path) { return ElfFile(path).functions(); }

}  // namespace onnx2rv
