// A UF2 boot loader shows up as a USB drive, and flashes the file that is copied to it.
#include <fcntl.h>
#include <fmt/format.h>
#include <fmt/ranges.h>
#include <mntent.h>
#include <unistd.h>

#include <array>
#include <fstream>
#include <set>

#include "driver/flashing/flasher.h"
#include "ir/error.h"
#include "sim/process.h"

namespace onnx2rv::driver {
namespace {

namespace fs = std::filesystem;

bool isUf2Drive(const fs::path& folder, const std::string& name) {
  std::ifstream file(folder / "INFO_UF2.TXT");
  for (std::string line; std::getline(file, line);) {
    if (line.find(name) != std::string::npos) return true;
  }
  return false;
}

/// Only those that could be a FAT volume, WSL's view of one included: a look into a network drive can hang.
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

class DriveFlasher final : public Flasher {
 public:
  DriveFlasher(std::string driveName, fs::path folder)
      : driveName_(std::move(driveName)),
        chosen_(std::move(folder)),
        drives_(chosen_.empty() ? mountedFatDrives() : std::set{fs::absolute(chosen_).string()}) {
    std::erase_if(drives_, [&](const std::string& drive) { return !isUf2Drive(drive, driveName_); });
  }

  std::string name() const override { return "drive"; }
  ImageFormat format() const override { return ImageFormat::Uf2; }

  std::optional<std::string> obstacle() const override {
    if (drives_.size() == 1) return std::nullopt;
    if (!drives_.empty())
      return fmt::format("several boards' drives are mounted ({}); choose one with --via drive:FOLDER",
                         fmt::join(drives_, ", "));
    return fmt::format(
        "{} an INFO_UF2.TXT that names {}; hold the board's boot button (BOOTSEL) while you plug it in, and mount its "
        "drive",
        chosen_.empty() ? "no mounted drive has" : chosen_.string() + " lacks",
        driveName_.empty() ? "a board" : driveName_);
  }

  std::vector<std::string> command(const fs::path& image) const override {
    return {"cp", image.string(), targetFor(image).string()};
  }

  /// In place, because such a drive acts on each block as it comes, and is gone before a file could be renamed.
  void write(const fs::path& image) const override {
    const fs::path target = targetFor(image);
    std::ofstream file(target, std::ios::binary);
    const sim::Descriptor handle(open(target.c_str(), O_WRONLY | O_CLOEXEC));
    require(!(file << std::ifstream(image, std::ios::binary).rdbuf() << std::flush).fail(), "cannot write {}: {}",
            target.string(), std::generic_category().message(errno));
    // The board restarts on the last block, which can be before the system has finished with the drive.
    if (fsync(handle.number()) != 0) {
      fmt::print(stderr,
                 "warning: the drive did not confirm the copy ({}); if the board has not restarted, flash it again\n",
                 std::generic_category().message(errno));
    }
  }

 private:
  fs::path targetFor(const fs::path& image) const {
    if (drives_.size() == 1) return *drives_.begin() / image.filename();
    return (chosen_.empty() ? "DRIVE" : chosen_) / image.filename();
  }

  std::string driveName_;
  fs::path chosen_;
  std::set<std::string> drives_;
};

}  // namespace

std::unique_ptr<Flasher> driveFlasher(const Board& board, const fs::path& folder) {
  require(board.chip->uf2Family.has_value(),
          "{} has no UF2 drive: its description names no UF2 family; leave out --via", board.name);
  return std::make_unique<DriveFlasher>(board.chip->uf2Drive, folder);
}

}  // namespace onnx2rv::driver
