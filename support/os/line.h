// The host's end of a UART. Bytes may be lost, changed or made up on the way.
#pragma once

#include <chrono>
#include <span>
#include <string>

#include "support/bytes.h"

namespace onnx2rv {

class Line {
 public:
  using Clock = std::chrono::steady_clock;

  virtual ~Line() = default;

  /// Names the line in messages.
  virtual std::string name() const = 0;
  /// What has not gone by the deadline is dropped.
  virtual void send(std::span<const std::byte> bytes, Clock::time_point deadline) = 0;
  /// Some bytes as soon as there are any, or none at the deadline.
  virtual Bytes receive(Clock::time_point deadline) = 0;
};

}  // namespace onnx2rv
