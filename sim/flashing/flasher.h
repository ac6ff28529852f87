// The ways onto a board: its usual tool, its UF2 drive, or a GDB server.
#pragma once

#include <filesystem>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "target/boards.h"

namespace onnx2rv::sim {

class Flasher {
 public:
  virtual ~Flasher() = default;

  /// A tool's name, "drive" or "gdb".
  virtual std::string name() const = 0;
  virtual ImageFormat format() const = 0;
  /// What is missing on this computer, and how to get it.
  virtual std::optional<std::string> obstacle() const = 0;
  /// The command that `write` runs, or one that does the same.
  virtual std::vector<std::string> command(const std::filesystem::path& image) const = 0;
  /// Fails unless the board has taken the image. There must be no obstacle.
  virtual void write(const std::filesystem::path& image) const = 0;
};

/// `port` may be empty.
std::unique_ptr<Flasher> toolFlasher(const FlashTool& tool, const std::string& port);
/// The drive that is mounted at `folder`; if that is empty, wherever the board's is.
std::unique_ptr<Flasher> driveFlasher(const Board& board, const std::filesystem::path& folder);
/// `endpoint` is HOST:PORT, or the path of a Unix socket.
std::unique_ptr<Flasher> gdbFlasher(const std::string& endpoint);

/// The one that `via` names, or else the first of the board's that has no obstacle. Where all have one, this fails with
/// every way forward, unless `orFirst`.
std::unique_ptr<Flasher> chooseFlasher(const Board& board, const std::string& via, const std::string& port,
                                       bool orFirst);

}  // namespace onnx2rv::sim
