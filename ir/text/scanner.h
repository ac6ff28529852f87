// Reads the words, numbers and punctuation of IR text. It skips white space, and comments from a `;` to the line's end.
#pragma once

#include <string>
#include <string_view>

#include "ir/number.h"

namespace onnx2rv::ir {

class Scanner {
 public:
  explicit Scanner(std::string_view text) : text_(text) {}

  size_t position() const { return position_; }
  void moveTo(size_t position) { position_ = position; }
  /// Returns the number of the line on which the last thing was read or expected.
  int64_t line() const;
  bool atEnd();
  bool atLineEnd() const;
  /// Moves to the end of the line on which the next thing stands.
  void skipLine();

  /// These three are for punctuation and for keywords. A keyword must not run on into a longer word.
  bool sees(std::string_view expected);
  bool accept(std::string_view expected);
  void expect(std::string_view expected);
  /// Takes one letter that runs on into a number, as the x of `3x3` does.
  void expectLetter(char letter);

  /// Reads letters, digits and underscores. `what` is for the error if there are none.
  std::string_view word(std::string_view what);
  /// Reads text in double quotes, in which \xNN stands for a byte.
  std::string quoted();
  /// Returns the spelling of a number, or nothing if none comes next.
  std::string_view acceptNumber();
  Number number(ElementType type);
  int64_t integer() { return number(ElementType::Int64).integer; }
  double real() { return number(ElementType::Float64).real; }

  /// Fails with what was expected and what stands there instead.
  [[noreturn]] void failExpecting(std::string_view what);

 private:
  void skipSpace();
  std::string_view rest() const { return text_.substr(position_); }

  std::string_view text_;
  size_t position_ = 0;
};

/// Fails unless the spelling is exactly a number of the type.
Number parseNumber(std::string_view spelling, ElementType type);

}  // namespace onnx2rv::ir
