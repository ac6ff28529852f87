#include "support/os/input_file.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <fstream>
#include <system_error>

#include "support/error.h"

namespace onnx2rv {

namespace {

/// A pipe or a device has no size, and may have no end.
std::string readStream(std::ifstream& stream, const std::filesystem::path& path) {
  constexpr size_t kMostBytes = 256 << 20;
  std::string contents;
  std::array<char, 1 << 16> buffer{};
  while (stream.read(buffer.data(), buffer.size()).gcount() > 0) {
    require(contents.size() < kMostBytes, "{} is a pipe or a device with more than {} MiB; save it to a file first",
            path.string(), kMostBytes >> 20);
    contents.append(buffer.data(), stream.gcount());
  }
  require(!stream.bad(), "cannot read all of {}", path.string());
  return contents;
}

/// Returns nothing where the system refuses.
std::optional<SharedBytes> tryToMap(const std::filesystem::path& path, int64_t offset, int64_t length) {
  const int descriptor = open(path.c_str(), O_RDONLY | O_CLOEXEC);
  if (descriptor < 0) return std::nullopt;
  const int64_t lead = offset % sysconf(_SC_PAGESIZE);
  const size_t size = lead + length;
  void* const start = mmap(nullptr, size, PROT_READ, MAP_PRIVATE, descriptor, offset - lead);
  close(descriptor);
  if (start == MAP_FAILED) return std::nullopt;
  return SharedBytes(std::shared_ptr<void>(start, [size](void* mapping) { munmap(mapping, size); }),
                     std::span(static_cast<const std::byte*>(start), size).subspan(lead));
}

}  // namespace

std::string readFile(const std::filesystem::path& path, int64_t offset, std::optional<int64_t> length) {
  std::error_code error;
  require(!std::filesystem::is_directory(path, error), "cannot read {}: it is a folder, not a file", path.string());
  std::ifstream file(path, std::ios::binary);
  if (!file) fail("cannot read {}: {}; check the path", path.string(), std::generic_category().message(errno));
  const auto size = static_cast<int64_t>(std::filesystem::file_size(path, error));
  if (error) return readStream(file, path);

  require(offset >= 0 && offset <= size && length.value_or(0) >= 0 && length.value_or(0) <= size - offset,
          "{} is only {} bytes long, so it is cut short or the wrong file", path.string(), size);
  std::string contents(length.value_or(size - offset), '\0');
  file.seekg(offset).read(contents.data(), std::ssize(contents));
  require(file.good(), "cannot read all of {}", path.string());
  return contents;
}

SharedBytes mapFile(const std::filesystem::path& path, int64_t offset, std::optional<int64_t> length) {
  std::error_code error;
  const auto size = static_cast<int64_t>(std::filesystem::file_size(path, error));
  if (!error && offset >= 0 && offset <= size) {
    const int64_t wanted = length.value_or(size - offset);
    if (wanted >= kLeastMapped && wanted <= size - offset) {
      if (std::optional<SharedBytes> mapped = tryToMap(path, offset, wanted)) return std::move(*mapped);
    }
  }
  // This also says what is wrong.
  return SharedBytes::owning(readFile(path, offset, length));
}

}  // namespace onnx2rv
