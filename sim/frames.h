// The frames of runtime/link/uart_protocol.h, to and from the bytes on the wire.
#pragma once

#include <optional>
#include <span>

#include "link/uart_protocol.h"
#include "support/bytes.h"

namespace onnx2rv::sim {

struct Frame {
  uart_header header;
  Bytes data{};
};

Bytes encodeFrame(const Frame& frame);

/// Picks the whole frames out of a stream, and skips all else.
class FrameDecoder {
 public:
  /// The frame that this byte completes.
  std::optional<Frame> take(std::byte byte);

 private:
  /// The bytes of the frame so far, without the escapes. Nothing between frames.
  std::optional<Bytes> pending_;
  bool escaped_ = false;
};

}  // namespace onnx2rv::sim
