#include "backend/object/archive.h"

#include "backend/object/elf_writer.h"
#include "support/error.h"

namespace onnx2rv::backend {
namespace {

constexpr std::string_view kArchiveMagic = "!<arch>\n";
/// A header has sixteen characters for the name, and ten digits for the size.
constexpr size_t kMostNameLength = 16;
constexpr int64_t kMostMemberBytes = 9'999'999'999;

Pieces memberOf(std::string_view name, std::string_view mode, const Pieces& contents) {
  Pieces member(fmt::format("{0:<16}{1:<12}{1:<6}{1:<6}{2:<8}{3:<10}`\n", name, 0, mode, contents.size()));
  member.append(contents);
  member.padTo(2, '\n');
  return member;
}

std::string bigEndianWord(int64_t value) {
  std::string bytes;
  for (const int shift : {24, 16, 8, 0}) bytes += static_cast<char>(value >> shift);
  return bytes;
}

/// The number of symbols, the offset of each one's member, and their names.
Pieces symbolIndexOf(const ObjectFile& object, int64_t memberOffset) {
  std::string offsets;
  std::string names;
  for (const ObjectFile::Symbol& symbol : object.symbols) {
    if (symbol.linkage == Linkage::Local || !symbol.section) continue;
    offsets += bigEndianWord(memberOffset);
    names += symbol.name + '\0';
  }
  Pieces index(bigEndianWord(std::ssize(offsets) / 4) + offsets + names);
  index.padTo(2);
  return memberOf("/", "0", index);
}

}  // namespace

Pieces toArchive(const ObjectFile& object, const std::string& memberName) {
  const Pieces elf = toElf(object);
  require(elf.size() <= kMostMemberBytes,
          "the model takes {} bytes, and an archive can hold only {}; use --emit asm, or --precision int8", elf.size(),
          kMostMemberBytes);
  // A long name goes into a member of its own, and the header says where in that it starts.
  const std::string name = memberName + "/";
  const bool isLong = name.size() > kMostNameLength;
  const Pieces longNames = isLong ? memberOf("//", "0", Pieces(name + "\n")) : Pieces();

  Pieces archive{std::string(kArchiveMagic)};
  archive.append(symbolIndexOf(object, archive.size() + symbolIndexOf(object, 0).size() + longNames.size()));
  archive.append(longNames);
  archive.append(memberOf(isLong ? "/0" : name, "644", elf));
  return archive;
}

}  // namespace onnx2rv::backend
