// A program that the board's description names, with {image} and {port} among its arguments.

#include "sim/flashing/flasher.h"
#include "support/error.h"
#include "support/os/process.h"

namespace onnx2rv::sim {
namespace {

namespace fs = std::filesystem;

constexpr std::string_view kImagePlaceholder = "{image}";
constexpr std::string_view kPortPlaceholder = "{port}";

/// The placeholders are filled in one pass, so that a placeholder inside a value stays as it is.
std::string filledIn(std::string_view argument, const std::string& image, const std::string& port) {
  std::string filled;
  while (!argument.empty()) {
    const bool isImage = argument.starts_with(kImagePlaceholder);
    if (isImage || argument.starts_with(kPortPlaceholder)) {
      filled += isImage ? image : port;
      argument.remove_prefix((isImage ? kImagePlaceholder : kPortPlaceholder).size());
    } else {
      filled += argument.front();
      argument.remove_prefix(1);
    }
  }
  return filled;
}

class ToolFlasher final : public Flasher {
 public:
  ToolFlasher(FlashTool tool, std::string port) : tool_(std::move(tool)), port_(std::move(port)) {}

  std::string name() const override { return fs::path(tool_.command.at(0)).filename().string(); }
  ImageFormat format() const override { return tool_.image; }

  std::optional<std::string> obstacle() const override {
    if (program()) return std::nullopt;
    return fmt::format("{} is not {}; install it{}", tool_.command[0], isPath() ? "a program" : "on the PATH",
                       tool_.install.empty() ? "" : fmt::format(" ({})", tool_.install));
  }

  std::vector<std::string> command(const fs::path& image) const override {
    std::vector<std::string> arguments;
    for (const std::string& argument : tool_.command) {
      // Without a port, the option for it is left out, and the tool looks for the board itself.
      if (!port_.empty() || argument.find(kPortPlaceholder) == std::string::npos)
        arguments.push_back(filledIn(argument, image.string(), port_));
      else if (argument == kPortPlaceholder && arguments.size() > 1 && arguments.back().starts_with('-'))
        arguments.pop_back();
      else if (!argument.starts_with('-'))
        throw UsageError(fmt::format("{} needs the board's serial port; name it with --port", name()));
    }
    return arguments;
  }

  void write(const fs::path& image) const override {
    std::vector<std::string> arguments = command(image);
    arguments[0] = program().value().string();
    const Process::Ending ending = runVisibly(arguments);
    require(ending.succeeded,
            "{} failed ({}); check that the board is plugged in, that it is in its boot loader if it needs to be, and "
            "that you may use its USB device",
            name(), ending.how);
  }

 private:
  bool isPath() const { return tool_.command.at(0).find('/') != std::string::npos; }

  std::optional<fs::path> program() const { return findProgram(tool_.command.at(0)); }

  FlashTool tool_;
  std::string port_;
};

}  // namespace

std::unique_ptr<Flasher> toolFlasher(const FlashTool& tool, const std::string& port) {
  if (port.starts_with('-')) throw UsageError(fmt::format("--port {}: name a device, such as /dev/ttyUSB0", port));
  return std::make_unique<ToolFlasher>(tool, port);
}

}  // namespace onnx2rv::sim
