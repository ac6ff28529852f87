#include "sim/qemu.h"

#include <algorithm>

#include "link/protocol.h"
#include "sim/qemu_refusals.h"
#include "sim/tracer.h"
#include "sim/uart_device.h"
#include "support/bytes.h"
#include "support/error.h"
#include "support/os/elf.h"
#include "support/os/named_pipe.h"
#include "support/os/output_file.h"
#include "support/os/process.h"

namespace onnx2rv::sim {
namespace {

namespace fs = std::filesystem;

/// QEMU gets at least this long for starting up, and for moving data.
constexpr double kLeastPatienceSeconds = 60;

/// QEMU has ended by itself.
class QemuStopped : public UserError {
 public:
  explicit QemuStopped(const Process::Ending& ending)
      : UserError(fmt::format("QEMU stopped before the target answered: {}{}{}", ending.how,
                              ending.errors.empty() ? "" : "\n", ending.errors)),
        reason_(ending.errors.empty() ? ending.how : ending.errors) {}

  const std::string& reason() const { return reason_; }

 private:
  std::string reason_;
};

/// Starts a `Kind` of device again and again, each time without something that QEMU has refused.
template <class Kind, class... Arguments>
std::unique_ptr<QemuDevice> negotiate(const Arguments&... arguments) {
  for (QemuRefusals refusals;;) {
    try {
      return std::make_unique<Kind>(arguments..., refusals);
    } catch (const QemuStopped& stopped) {
      if (!refusals.learnFrom(stopped.reason())) throw;
    }
  }
}

std::vector<std::string> withPlugin(std::vector<std::string> command, const Tracer& tracer,
                                    const QemuRefusals& refusals) {
  if (!refusals.plugin()) command.insert(command.begin() + 1, {"-plugin", tracer.option()});
  return command;
}

std::string vectorExtensionFor(const Emulation& emulation, const QemuRefusals& refusals) {
  if (emulation.hasExtension("zve64d")) return "v=true";
  // QEMU 7.2 knows these only with a capital, which newer ones deprecate.
  if (emulation.hasExtension("zve64x")) return refusals.lacksCpuProperty("zve64f") ? "Zve64f=true" : "zve64f=true";
  return refusals.lacksCpuProperty("zve32f") ? "Zve32f=true,elen=32" : "zve32f=true,elen=32";
}

std::string cpuFor(const Emulation& emulation, const QemuRefusals& refusals) {
  std::string cpu = fmt::format("rv{}", emulation.xlen);
  if (emulation.hasExtension("e")) cpu += ",i=false,e=true,h=false";
  // QEMU 7.2 calls its Zmmul experimental, so such a core gets the whole of M.
  if (!emulation.hasExtension("zmmul")) cpu += ",m=false";
  const bool vectors = emulation.vectorBits > 0;
  for (const std::string_view extension : {"a", "f", "d", "c", "zba", "zbb", "zbc", "zbs"}) {
    // QEMU 7.2 has no vectors without floats.
    if (!emulation.hasExtension(extension) && !(vectors && extension == "f"))
      cpu += fmt::format(",{}=false", extension);
  }
  // A QEMU that knows these two has them on, and refuses a core that lacks what they build on.
  if (!emulation.hasExtension("f") && !vectors && !refusals.lacksCpuProperty("zfa")) cpu += ",zfa=false";
  if (!emulation.hasExtension("a") && !refusals.lacksCpuProperty("zawrs")) cpu += ",zawrs=false";
  // QEMU 7.2 knows Zfh only with a capital, and converts vectors of float16 wherever it has that.
  const bool lacksVectorHalves = refusals.lacksCpuProperty("zvfhmin");
  if (emulation.hasExtension("zfhmin") || emulation.hasExtension("zvfhmin"))
    cpu += refusals.lacksCpuProperty("zfh") ? ",Zfh=true" : ",zfh=true";
  if (emulation.hasExtension("zvfhmin") && !lacksVectorHalves) cpu += ",zvfhmin=true";
  if (!vectors) return cpu;
  cpu += "," + vectorExtensionFor(emulation, refusals);
  // Filling tails and masked lanes with ones shows up code that relies on them.
  return cpu + fmt::format(",vlen={},vext_spec=v1.0,rvv_ta_all_1s=true,rvv_ma_all_1s=true",
                           std::max(emulation.vectorBits, 128));
}

/// The memory has room above the image for the device tree that QEMU puts there.
uint64_t mebibytesFor(const fs::path& elf) {
  constexpr uint64_t kRamStart = 0x80000000;
  uint64_t end = kRamStart;
  for (const ElfSection& section : readElfSections(elf)) {
    if (section.allocated) end = std::max(end, section.address + section.size);
  }
  return ((end - kRamStart) >> 20) + 16;
}

std::vector<std::string> commandFor(const fs::path& elf, const Emulation& emulation, const TemporaryFolder& folder,
                                    const QemuRefusals& refusals) {
  const std::string program = emulatorFor(emulation.platform, emulation.xlen).string();
  const std::string cpu = cpuFor(emulation, refusals);
  // The files go under plain names in QEMU's own folder, because its options give commas a meaning.
  if (emulation.platform == Platform::Linux) {
    // qemu-user wants a file that may be executed, and a copy may take gigabytes.
    if ((fs::status(elf).permissions() & fs::perms::owner_exec) != fs::perms::none) {
      fs::create_symlink(fs::absolute(elf), folder / "model");
    } else {
      fs::copy_file(elf, folder / "model");
      fs::permissions(folder / "model", fs::perms::owner_all);
    }
    return {program, "-cpu", cpu, "./model", "--host-link"};
  }
  fs::create_symlink(fs::absolute(elf), folder / "model");
  // -icount makes minstret exact, but would have the harts take turns.
  const bool alone = emulation.harts == 1;
  // clang-format off
  return {program, "-machine", "virt", "-cpu", cpu, "-m", fmt::format("{}M", mebibytesFor(elf)),
          "-nodefaults", "-display", "none", "-bios", "none", "-kernel", "model",
          "-semihosting-config", "enable=on,target=native",
          "-smp", std::to_string(emulation.harts), alone ? "-icount" : "-accel", alone ? "shift=0" : "tcg,thread=multi"};
  // clang-format on
}

void requireRunning(Process& process, Process::Transfer transfer) {
  if (transfer == Process::Transfer::Closed) throw QemuStopped(process.finish());
}

/// Makes the two ends of a `pipe:` device in `folder`, and returns the one that QEMU reads. What QEMU writes is lost.
NamedPipe openMonitorPipe(const TemporaryFolder& folder) {
  fs::create_symlink("/dev/null", folder / "monitor.out");
  return NamedPipe(folder / "monitor.in");
}

/// The first UART of a machine that stands for a board.
class QemuUart final : public Line {
 public:
  QemuUart(const fs::path& elf, const std::string& machine, int xlen, const QemuRefusals& refusals)
      : machine_(machine),
        monitor_(openMonitorPipe(folder_)),
        tracer_(elf, folder_.path()),
        process_(withPlugin(prepare(elf, xlen), tracer_, refusals), folder_.path()) {}

  const Tracer& tracer() const { return tracer_; }
  std::string name() const override { return fmt::format("QEMU's {}", machine_); }

  void send(std::span<const std::byte> bytes, Clock::time_point deadline) override {
    requireRunning(process_, process_.send(bytes, deadline));
    // QEMU 10 does not notice that the firmware has switched its receiver on until something else wakes its main loop.
    // An empty command to the monitor does that, and a pipe that is too full to take it will do so too.
    if (!hasAnswered_) monitor_.offer("\n");
  }

  Bytes receive(Clock::time_point deadline) override {
    Bytes byte(1);
    const Process::Transfer transfer = process_.receive(byte, deadline);
    requireRunning(process_, transfer);
    if (transfer != Process::Transfer::Complete) return {};
    hasAnswered_ = true;
    return byte;
  }

 private:
  std::vector<std::string> prepare(const fs::path& elf, int xlen) const {
    fs::create_symlink(fs::absolute(elf), folder_ / "model");
    // clang-format off
    return {emulatorFor(Platform::Virt, xlen).string(), "-machine", machine_, "-nodefaults", "-display", "none",
            "-bios", "none", "-kernel", "model", "-serial", "stdio", "-icount", "shift=0",
            "-monitor", "pipe:monitor"};
    // clang-format on
  }

  std::string machine_;
  bool hasAnswered_ = false;
  TemporaryFolder folder_;
  NamedPipe monitor_;
  Tracer tracer_;
  Process process_;
};

/// A board on such a line, with the traces that only an emulator can give.
class QemuBoard final : public QemuDevice {
 public:
  QemuBoard(const fs::path& elf, const backend::SerialLink& link, int xlen, double timeoutSeconds,
            const QemuRefusals& refusals)
      : QemuDevice(refusals.plugin()) {
    auto line = std::make_unique<QemuUart>(elf, link.qemuMachine, xlen, refusals);
    tracer_ = &line->tracer();
    board_ = connectOverUart(std::move(line), link, {timeoutSeconds, kLeastPatienceSeconds});
    // Only an answer shows that QEMU has started.
    board_->reset();
  }

  void write(int64_t offset, std::span<const std::byte> bytes) override { board_->write(offset, bytes); }
  Bytes read(int64_t offset, int64_t size) override { return board_->read(offset, size); }
  void reset() override { board_->reset(); }
  RunReport run() override { return tracer_->complete(board_->run()); }
  RunReport step() override { return tracer_->complete(board_->step()); }

 private:
  /// It belongs to the board's line.
  const Tracer* tracer_ = nullptr;
  std::unique_ptr<Device> board_;
};

class Qemu final : public QemuDevice {
 public:
  Qemu(const fs::path& elf, const Emulation& emulation, const QemuRefusals& refusals)
      : QemuDevice(refusals.plugin()),
        harts_(emulation.harts),
        timeoutSeconds_(emulation.timeoutSeconds),
        tracer_(elf, folder_.path()),
        process_(withPlugin(commandFor(elf, emulation, folder_, refusals), tracer_, refusals), folder_.path()) {
    allow(kLeastPatienceSeconds);
    awaitReply();
  }

  void write(int64_t offset, std::span<const std::byte> bytes) override {
    inPieces(offset, bytes.size(), [&](const link_request& piece, size_t done) {
      request({LINK_WRITE, piece.size, piece.offset}, kLeastPatienceSeconds, bytes.subspan(done, piece.size));
    });
  }

  Bytes read(int64_t offset, int64_t size) override {
    Bytes bytes(size);
    inPieces(offset, bytes.size(), [&](const link_request& piece, size_t done) {
      request({LINK_READ, piece.size, piece.offset}, kLeastPatienceSeconds);
      check(process_.receive(std::span(bytes).subspan(done, piece.size), deadline_));
    });
    return bytes;
  }

  void reset() override { request({LINK_RESET, 0, 0}, kLeastPatienceSeconds); }

  RunReport run() override { return measure(LINK_RUN); }
  RunReport step() override { return measure(LINK_STEP); }

 private:
  RunReport measure(link_command command) {
    const link_reply reply = request({command, 0, 0}, timeoutSeconds_);
    // With several harts, the firmware's own counter follows the host's clock or takes in the waiting.
    const uint64_t instructions = harts_ == 1 ? reply.values[0] : 0;
    return tracer_.complete({reply.status, instructions, reply.values[1]});
  }

  /// Semihosting copies a whole transfer for every part of it that arrives, so large ones go in pieces.
  template <class Action>
  static void inPieces(int64_t offset, size_t size, Action action) {
    constexpr size_t kPiece = 1 << 18;
    for (size_t done = 0; done < size; done += kPiece) {
      action(link_request{0, static_cast<uint32_t>(std::min(kPiece, size - done)), offset + done}, done);
    }
  }

  void allow(double seconds) {
    allowedSeconds_ = seconds;
    deadline_ = std::chrono::steady_clock::now() +
                std::chrono::milliseconds(static_cast<int64_t>(1000 * std::min(seconds, 1e8)));
  }

  link_reply request(const link_request& request, double seconds, std::span<const std::byte> payload = {}) {
    allow(seconds);
    check(process_.send(std::as_bytes(std::span(&request, 1)), deadline_));
    check(process_.send(payload, deadline_));
    return awaitReply();
  }

  link_reply awaitReply() {
    link_reply reply{};
    check(process_.receive(std::as_writable_bytes(std::span(&reply, 1)), deadline_));
    if (reply.outcome == LINK_TRAPPED)
      fail("the target trapped: {}; if the ELF is as onnx2rv wrote it, please report this",
           describeTrap(static_cast<uint32_t>(reply.status), reply.values[0], reply.values[1]));
    ensure(reply.outcome != LINK_OVERRAN, "the model wrote outside its arena");
    require(reply.outcome == LINK_DONE, "the firmware does not answer as expected; compile it again");
    return reply;
  }

  void check(Process::Transfer transfer) {
    requireRunning(process_, transfer);
    require(transfer != Process::Transfer::TimedOut,
            "the target did not answer within {:g} seconds; if the model needs longer, raise --timeout",
            allowedSeconds_);
  }

  int harts_;
  double timeoutSeconds_;
  double allowedSeconds_ = 0;
  Process::Deadline deadline_;
  TemporaryFolder folder_;
  Tracer tracer_;
  Process process_;
};

}  // namespace

fs::path emulatorFor(Platform platform, int xlen) {
  return platform == Platform::Linux ? requireProgram(fmt::format("qemu-riscv{}", xlen), "qemu-user")
                                     : requireProgram(fmt::format("qemu-system-riscv{}", xlen), "qemu-system-misc");
}

std::string versionOfEmulator(Platform platform, int xlen) {
  const std::string output = Process({emulatorFor(platform, xlen).string(), "--version"}, ".").finish().output;
  // The output starts like "QEMU emulator version 7.2.22 (Debian ...)" or "qemu-riscv64 version 10.0.13".
  constexpr std::string_view kLabel = " version ";
  const size_t label = output.find(kLabel);
  if (label == std::string::npos) return "";
  const size_t start = label + kLabel.size();
  return output.substr(start, output.find_first_of(" \n", start) - start);
}

std::unique_ptr<QemuDevice> startQemu(const fs::path& elf, const Emulation& emulation) {
  return negotiate<Qemu>(elf, emulation);
}

std::unique_ptr<QemuDevice> startQemuBoard(const fs::path& elf, const backend::SerialLink& link, int xlen,
                                           double timeoutSeconds) {
  return negotiate<QemuBoard>(elf, link, xlen, timeoutSeconds);
}

}  // namespace onnx2rv::sim
