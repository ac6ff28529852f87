#include "ir/text/scanner.h"

#include <algorithm>
#include <charconv>

#include "ir/tensor.h"
#include "support/error.h"
#include "support/text.h"

namespace onnx2rv::ir {
namespace {

bool isDigit(char character) { return character >= '0' && character <= '9'; }

bool isWordCharacter(char character) {
  return std::isalnum(static_cast<unsigned char>(character)) != 0 || character == '_';
}

size_t wordLengthOf(std::string_view text) { return std::ranges::find_if_not(text, isWordCharacter) - text.begin(); }

/// A dot belongs to a number only before a digit, so that `0..6` is two numbers.
size_t unsignedNumberLengthOf(std::string_view text) {
  const auto endOfDigits = [&](size_t from) {
    while (from < text.size() && isDigit(text[from])) ++from;
    return from;
  };
  size_t end = endOfDigits(0);
  if (end == 0) {
    const std::string_view word = text.substr(0, wordLengthOf(text));
    return word == "inf" || word == "nan" ? word.size() : 0;
  }
  if (text.substr(end).starts_with('.') && endOfDigits(end + 1) > end + 1) end = endOfDigits(end + 1);
  if (!text.substr(end).starts_with('e')) return end;
  const size_t exponent = text.substr(end).starts_with("e-") || text.substr(end).starts_with("e+") ? end + 2 : end + 1;
  return endOfDigits(exponent) > exponent ? endOfDigits(exponent) : end;
}

}  // namespace

int64_t Scanner::line() const { return 1 + std::ranges::count(text_.substr(0, position_), '\n'); }

void Scanner::skipSpace() {
  while (position_ < text_.size()) {
    if (text_[position_] == ';') {
      position_ = std::min(text_.find('\n', position_), text_.size());
    } else if (std::isspace(static_cast<unsigned char>(text_[position_])) != 0) {
      ++position_;
    } else {
      return;
    }
  }
}

bool Scanner::atEnd() {
  skipSpace();
  return position_ == text_.size();
}

bool Scanner::atLineEnd() const {
  const size_t next = rest().find_first_not_of(" \t\r");
  return next == std::string_view::npos || rest()[next] == '\n' || rest()[next] == ';';
}

void Scanner::skipLine() {
  skipSpace();
  position_ = std::min(text_.find('\n', position_), text_.size());
}

bool Scanner::sees(std::string_view expected) {
  const size_t before = position_;
  const bool isThere = accept(expected);
  position_ = before;
  return isThere;
}

bool Scanner::accept(std::string_view expected) {
  // Nothing moves on a miss, so that an error about what came before still gets its own line.
  const size_t before = position_;
  skipSpace();
  const bool isThere =
      rest().starts_with(expected) && (!isWordCharacter(expected[0]) || wordLengthOf(rest()) == expected.size());
  position_ = isThere ? position_ + expected.size() : before;
  return isThere;
}

void Scanner::expect(std::string_view expected) {
  if (!accept(expected)) failExpecting(fmt::format("`{}`", expected));
}

void Scanner::expectLetter(char letter) {
  if (!rest().starts_with(letter)) failExpecting(fmt::format("`{}`", letter));
  ++position_;
}

std::string_view Scanner::word(std::string_view what) {
  skipSpace();
  const std::string_view found = rest().substr(0, wordLengthOf(rest()));
  if (found.empty()) failExpecting(what);
  position_ += found.size();
  return found;
}

std::string Scanner::quoted() {
  if (!accept("\"")) failExpecting("a name in double quotes");
  std::string text;
  while (!rest().starts_with('"')) {
    require(!rest().empty() && rest()[0] != '\n', "a name lacks its closing quote");
    if (rest()[0] != '\\') {
      text += text_[position_++];
      continue;
    }
    const std::string_view escape = rest().substr(0, 4);
    uint8_t byte = 0;
    require(escape.size() == 4 && escape[1] == 'x' &&
                std::from_chars(&escape[2], escape.end(), byte, 16).ptr == escape.end(),
            "a backslash in a name must begin a byte such as \\x22");
    text += static_cast<char>(byte);
    position_ += escape.size();
  }
  ++position_;
  return text;
}

std::string_view Scanner::acceptNumber() {
  skipSpace();
  const size_t sign = rest().starts_with('-') ? 1 : 0;
  const size_t length = unsignedNumberLengthOf(rest().substr(sign));
  if (length == 0) return {};
  const std::string_view spelling = rest().substr(0, sign + length);
  position_ += spelling.size();
  return spelling;
}

Number Scanner::number(ElementType type) {
  const std::string_view spelling = acceptNumber();
  if (spelling.empty()) {
    require(!sees("..."),
            "this list is cut short, as --print-after shows it; write the whole IR with `compile --emit ir`");
    failExpecting("a number");
  }
  return parseNumber(spelling, type);
}

void Scanner::failExpecting(std::string_view what) {
  constexpr size_t kShown = 24;
  if (atEnd()) fail("expected {}, but the file ends", what);
  const std::string_view found = rest().substr(0, std::min(rest().find_first_of("\r\n"), kShown));
  fail("expected {}, but found `{}`", what, printable(found));
}

Number parseNumber(std::string_view spelling, ElementType type) {
  return withNativeType(type, [&]<class Native>(Native native) {
    const auto [end, error] = std::from_chars(spelling.begin(), spelling.end(), native);
    if (error != std::errc() || end != spelling.end() || (type == ElementType::Bool && native > 1))
      fail("{} is no number of the type {}", spelling, nameOf(type));
    if constexpr (std::is_floating_point_v<Native>) return Number{.real = native};
    return Number{.integer = static_cast<int64_t>(native)};
  });
}

}  // namespace onnx2rv::ir
