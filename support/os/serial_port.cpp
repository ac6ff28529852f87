// libserialport is not used, because it opens only the ports that sysfs lists, and so no pseudo-terminal.
#include "support/os/serial_port.h"

#include <fcntl.h>
#include <poll.h>
#include <sys/file.h>
#include <sys/ioctl.h>
#include <termios.h>
#include <unistd.h>

#include <algorithm>
#include <map>

#include "support/bytes.h"
#include "support/error.h"
#include "support/os/descriptor.h"

namespace onnx2rv {
namespace {

speed_t speedOf(int baud) {
  const std::map<int, speed_t> speeds{{9600, B9600},      {19200, B19200},     {38400, B38400},     {57600, B57600},
                                      {115200, B115200},  {230400, B230400},   {460800, B460800},   {500000, B500000},
                                      {921600, B921600},  {1000000, B1000000}, {1500000, B1500000}, {2000000, B2000000},
                                      {3000000, B3000000}};
  require(speeds.contains(baud), "a serial port cannot be set to {} baud; give the board a usual rate, such as 115200",
          baud);
  return speeds.at(baud);
}

Descriptor openPort(const std::string& path) {
  // Without O_NONBLOCK, opening waits for a modem's carrier.
  Descriptor port(open(path.c_str(), O_RDWR | O_NOCTTY | O_NONBLOCK | O_CLOEXEC));
  if (port.number() < 0) {
    const int error = errno;
    fail("cannot open the port {}: {}; {}", path, std::generic_category().message(error),
         error == EACCES
             ? "join the group that owns it (on Debian or Ubuntu: sudo adduser $USER dialout), and log in again"
         : error == EBUSY ? "close the program that is using it"
                          : "plug the board in, and look for its port with `ls /dev/ttyUSB* /dev/ttyACM*`");
  }
  require(isatty(port.number()) != 0,
          "{} is not a serial port; look for the board's with `ls /dev/ttyUSB* /dev/ttyACM*`", path);
  require(flock(port.number(), LOCK_EX | LOCK_NB) == 0, "the port {} is in use; close the program that has it open",
          path);
  return port;
}

class SerialPort final : public Line {
 public:
  SerialPort(std::string path, int baud) : path_(std::move(path)), port_(openPort(path_)) {
    setModemLines(false);
    termios settings{};
    tcgetattr(port_.number(), &settings);
    cfmakeraw(&settings);
    cfsetspeed(&settings, speedOf(baud));
    settings.c_iflag &= ~(IXOFF | IXANY);
    settings.c_cflag = (settings.c_cflag | CLOCAL | CREAD) & ~(CSTOPB | CRTSCTS);
    require(tcsetattr(port_.number(), TCSANOW, &settings) == 0,
            "cannot set the port {} to {} baud; try another adapter", path_, baud);
    tcflush(port_.number(), TCIOFLUSH);
  }

  std::string name() const override { return path_; }

  void send(std::span<const std::byte> bytes, Clock::time_point deadline) override {
    // Some debug probes pass nothing on until they see DTR.
    if (raiseLinesAt_ && Clock::now() > *raiseLinesAt_) {
      raiseLinesAt_.reset();
      setModemLines(true);
    }
    while (!bytes.empty() && await(POLLOUT, deadline))
      bytes = bytes.subspan(countOf(write(port_.number(), bytes.data(), bytes.size())));
  }

  Bytes receive(Clock::time_point deadline) override {
    Bytes bytes;
    while (bytes.empty() && await(POLLIN, deadline)) {
      bytes.resize(4096);
      bytes.resize(countOf(read(port_.number(), bytes.data(), bytes.size())));
    }
    if (!bytes.empty()) raiseLinesAt_.reset();
    return bytes;
  }

 private:
  /// Opening raises DTR and RTS, which ESP32 boards wire to their boot and reset pins. Both change in one call,
  /// because the usual circuit acts while they differ. A port without these lines refuses, which does no harm.
  void setModemLines(bool raised) const {
    const int lines = TIOCM_DTR | TIOCM_RTS;
    ioctl(port_.number(), raised ? TIOCMBIS : TIOCMBIC, &lines);
  }

  bool await(int16_t event, Clock::time_point deadline) const {
    for (;;) {
      const auto left = std::chrono::ceil<std::chrono::milliseconds>(deadline - Clock::now()).count();
      if (left <= 0) return false;
      pollfd waiting{port_.number(), event, 0};
      if (poll(&waiting, 1, static_cast<int>(std::min<int64_t>(left, 60'000))) > 0) return true;
    }
  }

  size_t countOf(ssize_t moved) const {
    if (moved < 0 && (errno == EAGAIN || errno == EINTR)) return 0;
    require(moved > 0, "the port {} has gone; check the board's cable, and run again", path_);
    return moved;
  }

  std::string path_;
  Descriptor port_;
  /// This is set only while the port has been silent.
  std::optional<Clock::time_point> raiseLinesAt_ = Clock::now() + std::chrono::seconds(2);
};

}  // namespace

std::unique_ptr<Line> openSerialPort(const std::string& path, int baud) {
  return std::make_unique<SerialPort>(path, baud);
}

}  // namespace onnx2rv
