#include "sim/frames.h"

#include <cstring>
#include <utility>

#include "support/bytes.h"

namespace onnx2rv::sim {
namespace {

constexpr std::byte kStart{UART_START};
constexpr std::byte kEscape{UART_ESCAPE};
constexpr std::byte kEscapeFlip{UART_ESCAPE_FLIP};
constexpr size_t kCheckBytes = 4;
constexpr size_t kDataStart = sizeof(uart_header) + kCheckBytes;

bool carriesData(const uart_header& header) { return header.kind == UART_WRITE || header.kind >= UART_DONE; }

/// Returns the frame's bytes with its checks, and before escaping.
Bytes contentsOf(const Frame& frame) {
  Bytes contents;
  uint32_t crc = 0;
  const auto appendChecked = [&](std::span<const std::byte> bytes) {
    for (const std::byte byte : bytes) {
      contents.push_back(byte);
      crc = uart_crc(crc, static_cast<uint8_t>(byte));
    }
    for (size_t index = 0; index < kCheckBytes; ++index) contents.push_back(static_cast<std::byte>(crc >> (8 * index)));
  };
  appendChecked(std::as_bytes(std::span(&frame.header, 1)));
  if (carriesData(frame.header)) appendChecked(frame.data);
  return contents;
}

}  // namespace

Bytes encodeFrame(const Frame& frame) {
  Bytes wire{kStart};
  for (const std::byte byte : contentsOf(frame)) {
    const bool special = byte == kStart || byte == kEscape;
    if (special) wire.push_back(kEscape);
    wire.push_back(special ? byte ^ kEscapeFlip : byte);
  }
  return wire;
}

std::optional<Frame> FrameDecoder::take(std::byte byte) {
  const bool escaped = std::exchange(escaped_, byte == kEscape);
  if (byte == kStart) pending_.emplace();
  if (byte == kStart || byte == kEscape || !pending_) return std::nullopt;
  pending_->push_back(escaped ? byte ^ kEscapeFlip : byte);
  if (pending_->size() < kDataStart) return std::nullopt;

  Frame frame{};
  std::memcpy(&frame.header, pending_->data(), sizeof frame.header);
  if (carriesData(frame.header)) {
    if (pending_->size() < kDataStart + frame.header.size + kCheckBytes) return std::nullopt;
    frame.data.assign(pending_->begin() + kDataStart, pending_->end() - kCheckBytes);
  }
  const bool whole = contentsOf(frame) == *pending_;
  pending_.reset();
  return whole ? std::optional(std::move(frame)) : std::nullopt;
}

}  // namespace onnx2rv::sim
