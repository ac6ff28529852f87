// Cuts the text of a table into rows and cells.
#pragma once

#include <optional>
#include <string_view>
#include <vector>

namespace onnx2rv::data {

/// A cursor; a copy reads on by itself. It points into the text, which is as decodeText() gives it.
class TextRows {
 public:
  /// The separator is what a first line "sep=;" says, or else what the first line of numbers has.
  explicit TextRows(std::string_view text);

  /// Moves to the next row that is neither empty nor a comment.
  bool next();
  /// Returns the cells without quotes and padding, and without the empty ones at the end.
  const std::vector<std::string_view>& cells() const { return cells_; }
  size_t line() const { return line_; }
  /// A space stands for any run of blanks.
  char separator() const { return separator_; }
  bool isSeparatorStated() const { return isStated_; }

 private:
  std::string_view takeCell();
  void skipPadding();

  std::string_view rest_;
  char separator_ = ' ';
  bool isStated_ = false;
  std::vector<std::string_view> cells_;
  size_t line_ = 0;
  size_t linesPassed_ = 0;
};

}  // namespace onnx2rv::data
