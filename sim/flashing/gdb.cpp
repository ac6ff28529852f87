// Any GDB server: OpenOCD's, a debug probe's own, or QEMU's.
#include <algorithm>
#include <array>
#include <charconv>

#include "backend/link/toolchain.h"
#include "sim/flashing/flasher.h"
#include "support/error.h"
#include "support/os/elf.h"
#include "support/os/process.h"

namespace onnx2rv::sim {
namespace {

namespace fs = std::filesystem;

constexpr const char* kUsualGdb = "gdb-multiarch";

std::optional<std::string> installedGdb() {
  if (findProgram(kUsualGdb)) return kUsualGdb;
  for (const std::string prefix : backend::kToolPrefixes) {
    if (findProgram(prefix + "gdb")) return prefix + "gdb";
  }
  return std::nullopt;
}

bool isHostAndPort(std::string_view endpoint) {
  const size_t colon = endpoint.rfind(':');
  if (colon == std::string::npos) return false;
  uint16_t port = 0;
  const char* const end = endpoint.data() + endpoint.size();
  if (std::from_chars(endpoint.data() + colon + 1, end, port).ptr != end || port == 0) return false;
  std::string_view host = endpoint.substr(0, colon);
  const bool isIpv6 = host.starts_with('[') && host.ends_with(']');
  if (isIpv6) host = host.substr(1, host.size() - 2);
  return std::ranges::all_of(host, [&](unsigned char letter) {
    return std::isalnum(letter) != 0 || letter == '.' || letter == '-' || letter == '_' || (isIpv6 && letter == ':');
  });
}

/// GDB takes "|..." for a shell command, a line break for the next command, and a colon for a network address.
std::string checkedEndpoint(const std::string& endpoint) {
  if (isHostAndPort(endpoint)) return endpoint;
  const auto isSpecial = [](unsigned char letter) {
    return letter == '|' || letter == ':' || std::iscntrl(letter) != 0;
  };
  if (!endpoint.empty() && !endpoint.ends_with(' ')) {
    std::string path = fs::absolute(endpoint).string();
    if (std::ranges::none_of(path, isSpecial)) return path;
  }
  throw UsageError(
      "--via gdb:ENDPOINT takes HOST:PORT, such as gdb:localhost:3333, or the path of a Unix socket with no | or : in "
      "it");
}

class GdbFlasher final : public Flasher {
 public:
  explicit GdbFlasher(const std::string& endpoint) : endpoint_(checkedEndpoint(endpoint)) {}

  std::string name() const override { return "gdb"; }
  ImageFormat format() const override { return ImageFormat::Elf; }

  std::optional<std::string> obstacle() const override {
    if (!installedGdb())
      return "no GDB for RISC-V is on the PATH; install one (on Debian or Ubuntu: sudo apt install gdb-multiarch)";
    std::error_code error;
    if (!isHostAndPort(endpoint_) && !fs::is_socket(endpoint_, error))
      return fmt::format("{} is not a socket; start the GDB server first, or name it as gdb:HOST:PORT", endpoint_);
    return std::nullopt;
  }

  std::vector<std::string> command(const fs::path& image) const override {
    std::vector<std::string> arguments{
        installedGdb().value_or(kUsualGdb), "-nx", "-batch", "-iex", "set auto-load off", image.string()};
    // Erasing flash outlasts GDB's usual patience. OpenOCD stays halted after `detach` unless it is told to resume;
    // to other servers that is an unknown command, which does no harm.
    for (const std::string& step :
         std::vector<std::string>{"set tcp connect-timeout 3", "target remote " + endpoint_, "set remotetimeout 30",
                                  "load", "compare-sections", "monitor resume", "detach"})
      arguments.insert(arguments.end(), {"-ex", step});
    return arguments;
  }

  /// GDB's exit status tells only of its last command, and with no server it compares the file with itself. So each
  /// step has to say that it was done.
  void write(const fs::path& image) const override {
    std::vector<std::string> arguments = command(image);
    arguments[0] = findProgram(arguments[0]).value().string();
    const Process::Ending ending = Process(arguments, ".").finish();
    const auto said = [&](const std::string& words) { return ending.output.find(words) != std::string::npos; };
    const auto check = [&](bool holds, const std::string& problem) {
      require(holds, "{}. GDB said:\n{}{}", problem, ending.output, ending.errors);
    };
    check(
        said("Loading section"),
        fmt::format("the firmware could not be loaded through {}; check that a GDB server for this board listens there",
                    endpoint_));
    for (const ElfSection& section : readLoadedSections(image)) {
      check(said(fmt::format("Section {}, range {:#x} -- {:#x}: matched", section.name, section.loadAddress,
                             section.loadAddress + section.size)),
            fmt::format("after loading, the board's {} is not the firmware's; check that the server at {} is for this "
                        "board, and can write its flash",
                        section.name, endpoint_));
    }
    check(said("Start address") && ending.succeeded,
          "the firmware is loaded, but GDB could not start it; reset the board");
  }

 private:
  std::string endpoint_;
};

}  // namespace

std::unique_ptr<Flasher> gdbFlasher(const std::string& endpoint) { return std::make_unique<GdbFlasher>(endpoint); }

}  // namespace onnx2rv::sim
