#include "frontend/files/npz.h"

#define ZLIB_CONST
#include <fmt/format.h>
#include <fmt/ranges.h>
#include <zlib.h>

#include <set>

#include "frontend/files/byte_fields.h"
#include "frontend/files/data_limits.h"
#include "frontend/files/npy.h"

namespace onnx2rv::frontend {
namespace {

struct ZipDirectory {
  uint64_t entries;
  uint64_t offset;
};

ZipDirectory findDirectory(std::string_view contents) {
  constexpr size_t kLocatorBytes = 20;
  const size_t end = contents.rfind("PK\5\6");
  require(end != std::string_view::npos, "its zip directory is missing, so it is cut short; copy or save it again");
  if (end < kLocatorBytes || !contents.substr(end - kLocatorBytes).starts_with("PK\6\7"))
    return {fieldAt<uint16_t>(contents, end + 10), fieldAt<uint32_t>(contents, end + 16)};
  const std::string_view zip64 = sliceAt(contents, fieldAt<uint64_t>(contents, end - kLocatorBytes + 8), 56);
  return {fieldAt<uint64_t>(zip64, 32), fieldAt<uint64_t>(zip64, 48)};
}

/// Zip64 fills a 32-bit field with ones, and lists the true values in an extra block, in the order of `fields`.
void widenToZip64(std::string_view extra, std::initializer_list<uint64_t*> fields) {
  for (size_t block = 0; block + 4 <= extra.size(); block += 4 + fieldAt<uint16_t>(extra, block + 2)) {
    if (fieldAt<uint16_t>(extra, block) != 1) continue;
    size_t next = block + 4;
    for (uint64_t* const field : fields) {
      if (*field == UINT32_MAX) *field = fieldAt<uint64_t>(extra, std::exchange(next, next + 8));
    }
  }
}

/// Exactly `size` bytes, or nothing.
std::optional<std::string> inflated(std::string_view packed, uint64_t size) {
  std::string contents(size, '\0');
  z_stream stream{};
  stream.next_in = reinterpret_cast<const Bytef*>(packed.data());
  stream.avail_in = static_cast<uInt>(packed.size());
  stream.next_out = reinterpret_cast<Bytef*>(contents.data());
  stream.avail_out = static_cast<uInt>(size);
  ensure(inflateInit2(&stream, -MAX_WBITS) == Z_OK, "zlib does not start");
  const bool whole = inflate(&stream, Z_FINISH) == Z_STREAM_END && stream.total_out == size;
  inflateEnd(&stream);
  return whole ? std::optional(std::move(contents)) : std::nullopt;
}

}  // namespace

TypedTensor NpzMember::unpack() const {
  try {
    const std::optional<std::string> unpacked = isDeflated ? inflated(packed, size) : std::nullopt;
    const std::string_view npy = unpacked ? *unpacked : packed;
    require(npy.size() == size && crc32_z(0, reinterpret_cast<const Bytef*>(npy.data()), npy.size()) == checksum,
            "it is damaged; copy or save the file again");
    return parseNpy(npy);
  } catch (const UserError& error) {
    fail("array \"{}\": {}", printable(name), error.what());
  }
}

bool looksLikeZip(std::string_view contents) {
  return contents.starts_with("PK\3\4") || contents.starts_with("PK\5\6");
}

std::vector<NpzMember> listNpz(std::string_view contents) {
  constexpr std::string_view kSuffix = ".npy";
  constexpr size_t kEntryBytes = 46;
  constexpr size_t kLocalHeaderBytes = 30;
  auto [entries, next] = findDirectory(contents);
  require(entries <= kMostArrays, "it has {} members, and the limit is {}; stack the samples into one array", entries,
          kMostArrays);
  const uint64_t limit = std::clamp(kMostInflation * std::ssize(contents), kMostInflatedBytes, kMostArrayBytes);
  uint64_t total = 0;
  std::vector<NpzMember> members;
  std::set<std::string_view> names;
  for (; entries > 0; --entries) {
    const std::string_view entry = sliceAt(contents, next, kEntryBytes);
    require(entry.starts_with("PK\1\2"), "its zip directory is damaged; copy or save it again");
    std::string_view name = sliceAt(contents, next + kEntryBytes, fieldAt<uint16_t>(entry, 28));
    const std::string_view extra = sliceAt(contents, next + kEntryBytes + name.size(), fieldAt<uint16_t>(entry, 30));
    next += kEntryBytes + name.size() + extra.size() + fieldAt<uint16_t>(entry, 32);
    if (!name.ends_with(kSuffix)) continue;
    name.remove_suffix(kSuffix.size());
    require(names.insert(name).second, "it has two arrays named \"{}\"; save it again", printable(name));

    const auto method = fieldAt<uint16_t>(entry, 10);
    require((method == 0 || method == Z_DEFLATED) && (fieldAt<uint16_t>(entry, 8) & 1) == 0,
            "array \"{}\" is encrypted, or compressed in a way that NumPy does not use; save it with numpy.savez",
            printable(name));
    uint64_t size = fieldAt<uint32_t>(entry, 24);
    uint64_t packedSize = fieldAt<uint32_t>(entry, 20);
    uint64_t offset = fieldAt<uint32_t>(entry, 42);
    widenToZip64(extra, {&size, &packedSize, &offset});
    require(size <= limit - total, "its arrays unpack to more than the limit of {} MiB; save fewer, or use numpy.save",
            limit / kMebibyte);
    total += size;
    // Deflate adds a few bytes at worst. More would let every member make us wade through the whole file.
    require(packedSize <= size + size / 4 + 1024, "array \"{}\" is damaged; save the file again", printable(name));
    const std::string_view header = sliceAt(contents, offset, kLocalHeaderBytes);
    offset += kLocalHeaderBytes + fieldAt<uint16_t>(header, 26) + fieldAt<uint16_t>(header, 28);
    members.push_back({std::string(name), sliceAt(contents, offset, packedSize), method == Z_DEFLATED, size,
                       fieldAt<uint32_t>(entry, 16)});
  }
  require(!members.empty(),
          "it is a zip archive without NumPy arrays; save a spreadsheet as CSV and a PyTorch tensor with numpy.save, "
          "or unpack it and give the folder");
  return members;
}

std::string namesOf(const std::vector<NpzMember>& members) {
  constexpr size_t kMostListed = 12;
  std::vector<std::string> names;
  for (size_t index = 0; index < std::min(members.size(), kMostListed); ++index)
    names.push_back(printable(members[index].name));
  return fmt::format("{}{}", fmt::join(names, ", "), members.size() > kMostListed ? ", ..." : "");
}

}  // namespace onnx2rv::frontend
