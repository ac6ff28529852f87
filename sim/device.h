// Something that runs a compiled model: an arena that can be written and read, and the calls of the C API.
#pragma once

#include <optional>
#include <span>

#include "sim/trace.h"
#include "support/bytes.h"
#include "support/error.h"

namespace onnx2rv::sim {

struct Timing {
  uint64_t cycles = 0;
  int64_t clockHertz = 0;
  /// The answer took longer than the board's counter takes to go round.
  bool mayHaveWrapped = false;

  double milliseconds() const { return 1000 * static_cast<double>(cycles) / static_cast<double>(clockHertz); }
};

struct RunReport {
  /// What `net_run` or `net_step` returned.
  int status = 0;
  /// The instructions of all harts together, without their waiting. 0 where nothing can count them.
  uint64_t instructions = 0;
  uint64_t stackBytes = 0;
  /// Only a board's firmware has a clock.
  std::optional<Timing> timing{};
  /// Each hart that took part has a trace. Only QEMU's plugin can record them.
  std::vector<Trace> harts{};
};

/// The device has lost its arena. Every call but `reset` throws this again, until that has been called.
class DeviceRestarted : public UserError {
 public:
  using UserError::UserError;
};

class Device {
 public:
  virtual ~Device() = default;

  virtual void write(int64_t offset, std::span<const std::byte> bytes) = 0;
  virtual Bytes read(int64_t offset, int64_t size) = 0;
  virtual void reset() = 0;
  virtual RunReport run() = 0;
  /// Runs one layer. The status is 2 while more remain.
  virtual RunReport step() = 0;
};

/// Puts mcause, mepc and mtval into words.
std::string describeTrap(uint64_t cause, uint64_t address, uint64_t value);

}  // namespace onnx2rv::sim
