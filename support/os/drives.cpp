#include "support/os/drives.h"

#include <fcntl.h>
#include <mntent.h>
#include <unistd.h>

#include <array>
#include <fstream>
#include <memory>

#include "support/error.h"
#include "support/os/descriptor.h"

namespace onnx2rv {

std::set<std::string> mountedFatDrives() {
  const std::set<std::string_view> types{"vfat", "msdos", "exfat", "fuseblk", "drvfs", "9p"};
  const char* chosen = std::getenv("ONNX2RV_MOUNTS");
  const auto close = [](FILE* file) { endmntent(file); };
  const std::unique_ptr<FILE, decltype(close)> table(setmntent(chosen != nullptr ? chosen : "/proc/self/mounts", "r"),
                                                     close);
  std::set<std::string> folders;
  mntent entry{};
  std::array<char, 8192> buffer{};
  while (table && getmntent_r(table.get(), &entry, buffer.data(), buffer.size()) != nullptr) {
    if (types.contains(entry.mnt_type)) folders.insert(entry.mnt_dir);
  }
  return folders;
}

std::error_code copyToDrive(const std::filesystem::path& source, const std::filesystem::path& target) {
  std::ofstream file(target, std::ios::binary);
  const Descriptor handle(open(target.c_str(), O_WRONLY | O_CLOEXEC));
  file << std::ifstream(source, std::ios::binary).rdbuf() << std::flush;
  require(!file.fail(), "cannot write {}: {}", target.string(), std::generic_category().message(errno));
  return {fsync(handle.number()) == 0 ? 0 : errno, std::generic_category()};
}

}  // namespace onnx2rv
