#include "sim/uart_device.h"

#include <algorithm>
#include <cmath>
#include <cstring>
#include <random>

#include "sim/frames.h"
#include "support/bytes.h"

namespace onnx2rv::sim {
namespace {

using Clock = Line::Clock;

/// Long pieces waste less time on turning the line round, and short ones get through a bad line.
constexpr size_t kShortestPiece = 16;
constexpr size_t kFirstPiece = 128;
constexpr size_t kLongestPiece = 1024;
/// What a USB adapter and the operating system may add to the time on the wire.
constexpr double kLatencySeconds = 0.05;
constexpr double kLongestPauseSeconds = 1;

Clock::time_point secondsFromNow(double seconds) {
  return Clock::now() + std::chrono::microseconds(static_cast<int64_t>(1e6 * std::min(seconds, 1e8)));
}

/// A newer firmware may have added fields at the end.
template <class Record>
Record recordIn(const Bytes& data) {
  Record record{};
  require(data.size() >= sizeof record, "the firmware does not answer as expected; flash it again");
  std::memcpy(&record, data.data(), sizeof record);
  return record;
}

class UartDevice final : public Device {
 public:
  UartDevice(std::unique_ptr<Line> line, backend::SerialLink link, Patience patience)
      : line_(std::move(line)), link_(std::move(link)), patience_(patience) {}

  void write(int64_t offset, std::span<const std::byte> bytes) override {
    for (size_t done = 0; done < bytes.size();) {
      Frame piece = nextRequest(UART_WRITE, offset + done, std::min(pieceBytes_, bytes.size() - done));
      piece.data.assign(&bytes[done], &bytes[done] + piece.header.size);
      perform(piece);
      done += piece.header.size;
    }
  }

  Bytes read(int64_t offset, int64_t size) override {
    Bytes bytes;
    while (std::ssize(bytes) < size) {
      Frame piece = nextRequest(UART_READ, offset + bytes.size(), std::min(pieceBytes_, size - bytes.size()));
      const Bytes data = perform(piece);
      // It is longer if it answers the request as it was before being shortened.
      require(data.size() >= piece.header.size, "the firmware does not answer as expected; flash it again");
      bytes.insert(bytes.end(), data.begin(), data.begin() + piece.header.size);
    }
    return bytes;
  }

  void reset() override {
    identity_ = recordIn<uart_identity>(perform(UART_HELLO));
    require(identity_.model == link_.modelId,
            "the board at {} holds another model, or this one compiled with other options (its id is {:016x}, not "
            "{:016x}); write this one to it with `onnx2rv flash`, or give the options that it was flashed with",
            line_->name(), identity_.model, link_.modelId);
    perform(UART_RESET);
  }

  RunReport run() override { return measure(UART_RUN); }
  RunReport step() override { return measure(UART_STEP); }

 private:
  RunReport measure(uart_kind kind) {
    const Clock::time_point wrapsAt =
        secondsFromNow(std::ldexp(1.0, static_cast<int>(identity_.cycle_bits)) / identity_.clock_hertz);
    const auto result = recordIn<uart_measurement>(perform(kind));
    return {result.status, result.instructions, result.stack_bytes,
            Timing{result.cycles, identity_.clock_hertz, Clock::now() > wrapsAt}};
  }

  Frame nextRequest(uart_kind kind, uint64_t offset = 0, size_t size = 0) {
    return {{static_cast<uint8_t>(kind), UART_VERSION, static_cast<uint16_t>(size), ++sequence_,
             static_cast<uint32_t>(offset)}};
  }

  Bytes perform(uart_kind kind) {
    Frame request = nextRequest(kind);
    return perform(request);
  }

  /// Returns the data of the reply. A write or a read may have been shortened by then.
  Bytes perform(Frame& request) {
    Frame reply = exchange(request);
    require(reply.header.version == UART_VERSION,
            "the board at {} speaks version {} of the serial protocol, and this onnx2rv version {}; flash it again",
            line_->name(), reply.header.version, static_cast<int>(UART_VERSION));
    if (reply.header.kind == UART_STRANGER) {
      throw DeviceRestarted(fmt::format(
          "the board at {} keeps restarting; check its power supply, and that no watchdog is running", line_->name()));
    }
    if (reply.header.kind == UART_TRAPPED) {
      const auto trap = recordIn<uart_trap>(reply.data);
      fail("the board at {} trapped: {}; check that --board suits its chip, and if so please report this",
           line_->name(), describeTrap(trap.cause, trap.address, trap.value));
    }
    ensure(reply.header.kind != UART_OVERRAN, "the model wrote outside its arena");
    require(reply.header.kind == UART_DONE, "the firmware does not answer as expected; flash it again");
    return std::move(reply.data);
  }

  /// Sends the request until its reply comes. The board carries it out once, however often it arrives, so a run that
  /// is merely slow needs no telling apart from one that was lost.
  Frame exchange(Frame& request) {
    const uart_header& header = request.header;
    const bool runs = header.kind == UART_RUN || header.kind == UART_STEP;
    const double allowed = runs ? patience_.forRun : patience_.forOthers;
    const Clock::time_point deadline = secondsFromNow(allowed + secondsOnWire(request));
    heard_.clear();
    double pause = kLatencySeconds;
    for (bool first = true; Clock::now() < deadline; first = false) {
      line_->send(encodeFrame(request), deadline);
      std::optional<Frame> reply = awaitReply(std::min(deadline, secondsFromNow(secondsOnWire(request) + pause)));
      if (reply) {
        if (first && header.size == pieceBytes_) pieceBytes_ = std::min(pieceBytes_ + pieceBytes_ / 2, kLongestPiece);
        return std::move(*reply);
      }
      shorten(request);
      pause = std::min(1.5 * pause, kLongestPauseSeconds);
    }
    fail("the board at {} did not answer within {:g} seconds; {}", line_->name(), allowed,
         adviceOnSilence(header.kind));
  }

  /// Returns the time of the request with its reply, at ten bits to a byte, if every byte is escaped.
  double secondsOnWire(const Frame& request) const {
    constexpr double kOverheadBytes = 64;
    return 2 * 10 * (kOverheadBytes + request.header.size) / link_.baud;
  }

  /// Whichever of the two forms the board carries out, the shorter one's range is then done.
  void shorten(Frame& request) {
    if (request.header.size <= kShortestPiece) return;
    pieceBytes_ = std::max<size_t>(request.header.size / 2, kShortestPiece);
    request.header.size = static_cast<uint16_t>(pieceBytes_);
    if (!request.data.empty()) request.data.resize(pieceBytes_);
  }

  std::optional<Frame> awaitReply(Clock::time_point deadline) {
    constexpr size_t kMostHeard = 1 << 16;
    std::optional<Frame> reply;
    while (!reply && Clock::now() < deadline) {
      for (const std::byte byte : line_->receive(deadline)) {
        if (heard_.size() < kMostHeard) heard_.push_back(static_cast<char>(byte));
        std::optional<Frame> frame = decoder_.take(byte);
        if (!frame || frame->header.sequence != sequence_) continue;
        if (frame->header.kind < UART_DONE) {
          echoes_ = true;
        } else if (!reply) {
          reply = std::move(frame);
        }
      }
    }
    return reply;
  }

  std::string adviceOnSilence(uint8_t kind) const {
    if (kind == UART_RUN || kind == UART_STEP)
      return "if the model needs longer, raise --timeout; reset the board if it stays busy";
    if (kind != UART_HELLO) return "it did before, so check its cable and its power supply";
    if (echoes_)
      return "what is sent comes back, so check that TX and RX are not joined, and that this is the board's port";
    if (heard_.find("self-test") != std::string::npos)
      return "it is running a self-test, so flash it again without --self-test";
    if (!heard_.empty()) {
      return fmt::format(
          "it sent something else (\"{}\"), so it runs another firmware or not at {} baud: write this "
          "model to it with `onnx2rv flash`",
          legible(heard_.substr(0, 40)), link_.baud);
    }
    return "check that it was written with `onnx2rv flash` and has left its boot loader (press reset), that this is "
           "its port, and that its TX goes to the adapter's RX, its RX to TX, and ground to ground";
  }

  static std::string legible(std::string text) {
    std::ranges::replace_if(
        text, [](char letter) { return letter < ' ' || letter > '~'; }, '.');
    return text;
  }

  std::unique_ptr<Line> line_;
  backend::SerialLink link_;
  Patience patience_;
  FrameDecoder decoder_;
  uart_identity identity_{};
  /// Starts anywhere, so that a late reply to an earlier program cannot pass for one of ours.
  uint32_t sequence_ = std::random_device()();
  size_t pieceBytes_ = kFirstPiece;
  /// To give advice, we keep what has come since the request was first sent, and whether a request has ever come back.
  std::string heard_;
  bool echoes_ = false;
};

}  // namespace

std::unique_ptr<Device> connectOverUart(std::unique_ptr<Line> line, const backend::SerialLink& link,
                                        Patience patience) {
  return std::make_unique<UartDevice>(std::move(line), link, patience);
}

}  // namespace onnx2rv::sim
