#include "frontend/onnx/fields.h"

#include <algorithm>

namespace onnx2rv::frontend {
namespace {

/// A tag has the field's number above these bits, and its type in them.
constexpr int kTypeBits = 3;
/// Tags and lengths have 32 bits.
constexpr size_t kMostPrefixBytes = 5;
/// Set in each byte of a varint but the last.
constexpr uint8_t kMoreFollows = 0x80;

void requireWellFormed(bool holds) {
  if (!holds) throw MalformedMessage();
}

}  // namespace

uint64_t takeVarint(std::string_view& bytes, size_t mostBytes) {
  uint64_t value = 0;
  for (size_t index = 0; index < std::min(bytes.size(), mostBytes); ++index) {
    const uint64_t byte = static_cast<uint8_t>(bytes[index]);
    value |= (byte % kMoreFollows) << (7 * index);
    if (byte < kMoreFollows) {
      bytes.remove_prefix(index + 1);
      return value;
    }
  }
  throw MalformedMessage();
}

std::optional<WireField> WireReader::next() {
  if (rest_.empty()) return std::nullopt;
  WireField field = tag();
  field.payload = payload(field);
  return field;
}

WireReader WireReader::inside(const WireField& field) const {
  requireWellFormed(levels_ > 0);
  return {field.payload, levels_ - 1};
}

WireField WireReader::tag() {
  const auto bits = static_cast<uint32_t>(takeVarint(rest_, kMostPrefixBytes));
  requireWellFormed(bits >> kTypeBits != 0);
  return {bits >> kTypeBits, static_cast<WireType>(bits % (1 << kTypeBits)), {}};
}

std::string_view WireReader::payload(const WireField& field) {
  switch (field.type) {
    case WireType::Varint: {
      std::string_view after = rest_;
      takeVarint(after);
      return take(rest_.size() - after.size());
    }
    case WireType::Fixed32: return take(4);
    case WireType::Fixed64: return take(8);
    case WireType::Delimited: return take(takeVarint(rest_, kMostPrefixBytes));
    case WireType::GroupStart: skipGroup(field.number); return {};
    default: throw MalformedMessage();
  }
}

void WireReader::skipGroup(uint32_t number) {
  requireWellFormed(levels_-- > 0);
  WireField field = tag();
  for (; field.type != WireType::GroupEnd; field = tag()) payload(field);
  requireWellFormed(field.number == number);
  ++levels_;
}

std::string_view WireReader::take(uint64_t size) {
  requireWellFormed(size <= rest_.size());
  const std::string_view taken = rest_.substr(0, size);
  rest_.remove_prefix(size);
  return taken;
}

void WireWriter::add(uint32_t number, int64_t value) {
  addTag(number, WireType::Varint);
  addVarint(value);
}

void WireWriter::add(uint32_t number, std::string_view payload) {
  addTag(number, WireType::Delimited);
  addVarint(payload.size());
  bytes_ += payload;
}

void WireWriter::addTag(uint32_t number, WireType type) {
  addVarint(number << kTypeBits | static_cast<uint32_t>(type));
}

void WireWriter::addVarint(uint64_t value) {
  for (; value >= kMoreFollows; value >>= 7) bytes_ += static_cast<char>(value | kMoreFollows);
  bytes_ += static_cast<char>(value);
}

}  // namespace onnx2rv::frontend
