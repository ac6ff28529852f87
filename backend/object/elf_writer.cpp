#include "backend/object/elf_writer.h"

#include "support/error.h"
#include "support/os/elf_constants.h"

namespace onnx2rv::backend {
namespace {

// Older C libraries lack these two.
constexpr uint32_t kAttributesSectionType = SHT_LOPROC + 3;
constexpr uint32_t kEmbeddedFlag = 8;

/// Little-endian fields, one after another.
class Record {
 public:
  Record& field(uint64_t value, int bytes) {
    ensure(bytes == 8 || value >> 8 * bytes == 0, "a value does not fit its field of the ELF file");
    for (int index = 0; index < bytes; ++index) text_ += static_cast<char>(value >> 8 * index);
    return *this;
  }
  /// Appends the name with a zero after it. Returns where it starts.
  uint64_t name(std::string_view name) {
    const uint64_t offset = text_.size();
    (text_ += name) += '\0';
    return offset;
  }
  const std::string& text() const { return text_; }

 private:
  std::string text_;
};

uint32_t headerFlagsOf(const Isa& isa) {
  const Abi& abi = isa.abi();
  const uint32_t floats = abi.floatBytes == 8   ? EF_RISCV_FLOAT_ABI_DOUBLE
                          : abi.floatBytes == 4 ? EF_RISCV_FLOAT_ABI_SINGLE
                                                : EF_RISCV_FLOAT_ABI_SOFT;
  return floats | (isa.canCompress() ? EF_RISCV_RVC : 0) | (abi.isEmbedded ? kEmbeddedFlag : 0);
}

/// One vendor with one attribute of the whole file. Each length counts itself, and the second its tag too.
std::string attributesOf(const Isa& isa) {
  constexpr int kFileTag = 1;
  constexpr int kArchitectureTag = 5;
  constexpr std::string_view kVendor = "riscv";
  const std::string architecture = architectureOf(isa);
  const size_t fileBytes = 1 + 4 + 1 + architecture.size() + 1;
  Record record;
  record.field('A', 1).field(4 + kVendor.size() + 1 + fileBytes, 4).name(kVendor);
  record.field(kFileTag, 1).field(fileBytes, 4).field(kArchitectureTag, 1).name(architecture);
  return record.text();
}

/// The file is its header, the sections, and last their table. The object's own sections are numbered from 1, and the
/// symbol table and its names follow them.
class ElfWriter {
 public:
  explicit ElfWriter(const ObjectFile& object)
      : object_(object), word_(object.isa.wordBytes()), symbolTable_(object.sections.size() + 1) {}

  Pieces write() && {
    addSection({"", SHT_NULL, 0, 0}, {});
    for (const ObjectFile::Section& section : object_.sections) {
      const uint64_t flags = SHF_ALLOC | (section.executable ? SHF_EXECINSTR : 0);
      addSection({section.name, SHT_PROGBITS, flags, section.alignment}, section.contents);
    }
    addSymbols();
    for (size_t index = 0; index < object_.sections.size(); ++index) addRelocations(index);
    addSection({".note.GNU-stack", SHT_PROGBITS}, {});
    addSection({".riscv.attributes", kAttributesSectionType}, Pieces(attributesOf(object_.isa)));
    // This one holds its own name too.
    Record names = sectionNames_;
    names.name(".shstrtab");
    addSection({".shstrtab", SHT_STRTAB}, Pieces(names.text()));

    body_.padTo(word_);
    Pieces file(fileHeader());
    file.append(body_);
    file.append(sectionTable_.text());
    return file;
  }

 private:
  struct SectionHeader {
    std::string name;
    uint32_t type;
    uint64_t flags = 0;
    int64_t alignment = 1;
    size_t link = 0;
    size_t information = 0;
    size_t entryBytes = 0;
  };

  /// The body starts after the header of either class, and is aligned for any section.
  static constexpr int64_t kBodyOffset = sizeof(Elf64_Ehdr);

  bool isWide() const { return word_ == 8; }

  std::string fileHeader() const {
    Record header;
    for (const int byte : {ELFMAG0, int{ELFMAG1}, int{ELFMAG2}, int{ELFMAG3}}) header.field(byte, 1);
    header.field(isWide() ? ELFCLASS64 : ELFCLASS32, 1).field(ELFDATA2LSB, 1).field(EV_CURRENT, 1);
    header.field(ELFOSABI_NONE, 1).field(0, 8).field(ET_REL, 2).field(EM_RISCV, 2).field(EV_CURRENT, 4);
    // No entry point, and no program headers.
    header.field(0, word_).field(0, word_).field(kBodyOffset + body_.size(), word_);
    header.field(headerFlagsOf(object_.isa), 4).field(isWide() ? sizeof(Elf64_Ehdr) : sizeof(Elf32_Ehdr), 2);
    header.field(0, 4).field(isWide() ? sizeof(Elf64_Shdr) : sizeof(Elf32_Shdr), 2);
    header.field(sectionCount_, 2).field(sectionCount_ - 1, 2);
    return header.text() + std::string(kBodyOffset - header.text().size(), '\0');
  }

  void addSection(const SectionHeader& header, const Pieces& contents) {
    const bool isNull = header.type == SHT_NULL;
    if (!isNull) body_.padTo(header.alignment);
    sectionTable_.field(sectionNames_.name(header.name), 4).field(header.type, 4).field(header.flags, word_);
    sectionTable_.field(0, word_).field(isNull ? 0 : kBodyOffset + body_.size(), word_).field(contents.size(), word_);
    sectionTable_.field(header.link, 4).field(header.information, 4);
    sectionTable_.field(header.alignment, word_).field(header.entryBytes, word_);
    body_.append(contents);
    ++sectionCount_;
  }

  void addSymbol(Record& table, Record& names, const ObjectFile::Symbol& symbol) const {
    const int binding = symbol.linkage == Linkage::Local  ? STB_LOCAL
                        : symbol.linkage == Linkage::Weak ? STB_WEAK
                                                          : STB_GLOBAL;
    const auto addExtent = [&] { table.field(symbol.offset, word_).field(symbol.size.value_or(0), word_); };
    table.field(names.name(symbol.name), 4);
    if (!isWide()) addExtent();
    table.field(ELF32_ST_INFO(binding, symbol.size ? STT_FUNC : STT_NOTYPE), 1).field(STV_DEFAULT, 1);
    table.field(symbol.section ? *symbol.section + 1 : SHN_UNDEF, 2);
    if (isWide()) addExtent();
  }

  /// ELF wants an empty one first, and then the local ones.
  void addSymbols() {
    Record table;
    Record names;
    addSymbol(table, names, {"", Linkage::Local});
    symbolNumbers_.resize(object_.symbols.size());
    size_t count = 1;
    const auto addAll = [&](bool local) {
      for (size_t index = 0; index < object_.symbols.size(); ++index) {
        if ((object_.symbols[index].linkage == Linkage::Local) != local) continue;
        addSymbol(table, names, object_.symbols[index]);
        symbolNumbers_[index] = count++;
      }
    };
    addAll(true);
    const size_t firstGlobal = count;
    addAll(false);
    addSection({".symtab", SHT_SYMTAB, 0, word_, symbolTable_ + 1, firstGlobal, table.text().size() / count},
               Pieces(table.text()));
    addSection({".strtab", SHT_STRTAB}, Pieces(names.text()));
  }

  void addRelocations(size_t index) {
    const ObjectFile::Section& section = object_.sections[index];
    if (section.relocations.empty()) return;
    Record table;
    for (const auto& [offset, type, symbol] : section.relocations) {
      // The addend is always 0.
      table.field(offset, word_).field(symbolNumbers_[symbol] << (isWide() ? 32 : 8) | type, word_).field(0, word_);
    }
    addSection({".rela" + section.name, SHT_RELA, SHF_INFO_LINK, word_, symbolTable_, index + 1,
                table.text().size() / section.relocations.size()},
               Pieces(table.text()));
  }

  const ObjectFile& object_;
  int word_;
  size_t symbolTable_;
  Pieces body_;
  Record sectionTable_;
  Record sectionNames_;
  size_t sectionCount_ = 0;
  /// Each of the object's symbols has its number in the file here.
  std::vector<uint64_t> symbolNumbers_;
};

}  // namespace

std::string architectureOf(const Isa& isa) {
  // All that Isa::toolName can name or imply, in the canonical order.
  constexpr auto kVersions = std::to_array<std::string_view>(
      {"i2p1", "e1p9", "m2p0", "a2p1", "f2p2", "d2p2", "c2p0", "zicsr2p0", "zmmul1p0", "zfhmin1p0", "zba1p0", "zbb1p0",
       "zve32f1p0", "zve32x1p0", "zve64d1p0", "zve64f1p0", "zve64x1p0", "zvl32b1p0", "zvl64b1p0"});
  const Isa used = Isa::parse(isa.toolName());
  std::string extensions;
  for (const std::string_view extension : kVersions) {
    if (used.has(extension.substr(0, extension.size() - 3))) (extensions += extensions.empty() ? "" : "_") += extension;
  }
  return fmt::format("rv{}{}", isa.xlen(), extensions);
}

Pieces toElf(const ObjectFile& object) { return ElfWriter(object).write(); }

}  // namespace onnx2rv::backend
