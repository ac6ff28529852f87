// A UF2 boot loader shows up as a USB drive, and flashes the file that is copied to it.
#include <fmt/format.h>
#include <fmt/ranges.h>

#include <fstream>
#include <set>

#include "sim/flashing/flasher.h"
#include "support/error.h"
#include "support/os/drives.h"

namespace onnx2rv::sim {
namespace {

namespace fs = std::filesystem;

bool isUf2Drive(const fs::path& folder, const std::string& name) {
  std::ifstream file(folder / "INFO_UF2.TXT");
  for (std::string line; std::getline(file, line);) {
    if (line.find(name) != std::string::npos) return true;
  }
  return false;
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

  /// The file is written in place, because such a drive acts on each block as it comes, and is gone before a file could
  /// be renamed.
  void write(const fs::path& image) const override {
    // The board restarts on the last block, which can be before the system has finished with the drive.
    if (const std::error_code error = copyToDrive(image, targetFor(image))) {
      fmt::print(stderr,
                 "warning: the drive did not confirm the copy ({}); if the board has not restarted, flash it again\n",
                 error.message());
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

}  // namespace onnx2rv::sim
