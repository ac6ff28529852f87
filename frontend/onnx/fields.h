// Protobuf's wire format, without a schema: a message is a run of numbered fields.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "support/error.h"

namespace onnx2rv::frontend {

enum class WireType : uint8_t { Varint, Fixed64, Delimited, GroupStart, GroupEnd, Fixed32 };

struct WireField {
  uint32_t number;
  WireType type;
  /// The payload leaves out the tag and the length, so that one number looks like a packed run of one. Empty for a
  /// group.
  std::string_view payload;
};

/// The bytes break the wire format. Whoever knows what they should have been says so in better words.
class MalformedMessage : public UserError {
 public:
  MalformedMessage() : UserError("it is not a protobuf message") {}
};

/// Accepts just what protobuf does, and throws MalformedMessage on anything else. It never looks outside `bytes`.
class WireReader {
 public:
  /// Messages and groups may nest `levels` deep inside this one.
  WireReader(std::string_view bytes, int levels) : rest_(bytes), levels_(levels) {}

  /// Returns nothing at the end of the message.
  std::optional<WireField> next();
  /// Returns a reader for the message that is a field's payload.
  WireReader inside(const WireField& field) const;

 private:
  WireField tag();
  std::string_view payload(const WireField& field);
  void skipGroup(uint32_t number);
  std::string_view take(uint64_t size);

  std::string_view rest_;
  int levels_;
};

/// Removes a varint from the front of `bytes`. Bits past the 64th are dropped.
uint64_t takeVarint(std::string_view& bytes, size_t mostBytes = 10);

class WireWriter {
 public:
  void add(uint32_t number, int64_t value);
  void add(uint32_t number, std::string_view payload);
  std::string finish() { return std::move(bytes_); }

 private:
  void addTag(uint32_t number, WireType type);
  void addVarint(uint64_t value);

  std::string bytes_;
};

}  // namespace onnx2rv::frontend
