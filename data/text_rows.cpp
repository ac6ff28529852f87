// libcsv is not used. After a cell such as `"big" dog` it silently swallows the next row, and its strict mode refuses a
// header such as `disk 5"`.
#include "data/text_rows.h"

#include <algorithm>
#include <cctype>

#include "data/data_limits.h"
#include "support/error.h"

namespace onnx2rv::data {
namespace {

/// Brackets are what printing a list leaves around its numbers.
bool isPadding(char letter) { return letter == ' ' || letter == '\t' || letter == '[' || letter == ']'; }
bool isDecimalDigit(char letter) { return letter >= '0' && letter <= '9'; }

std::string_view withoutPadding(std::string_view text) {
  constexpr std::string_view kNoBreakSpace = "\xc2\xa0";
  for (size_t before = 0; before != text.size();) {
    before = text.size();
    if (text.starts_with(kNoBreakSpace)) text.remove_prefix(kNoBreakSpace.size());
    if (text.ends_with(kNoBreakSpace)) text.remove_suffix(kNoBreakSpace.size());
    if (!text.empty() && isPadding(text.front())) text.remove_prefix(1);
    if (!text.empty() && isPadding(text.back())) text.remove_suffix(1);
  }
  return text;
}

std::string_view takeLine(std::string_view& text) {
  const std::string_view line = text.substr(0, text.find('\n'));
  text.remove_prefix(std::min(line.size() + 1, text.size()));
  return line;
}

/// A Markdown fence counts as a comment too. A spreadsheet's failed formulas start with "#" too, and their rows must
/// stay.
bool startsComment(std::string_view text) {
  if (!text.starts_with('#')) return text.starts_with("```");
  const std::string_view word = text.substr(0, text.find_first_of(" ,;\t\n"));
  return word != "#N/A" && !word.ends_with('!') && !word.ends_with('?');
}

/// Such a line has no letters but those of exponents, "nan", "inf", "true" and "false".
bool isLineOfNumbers(std::string_view line) {
  const auto isOfWord = [](char letter) {
    const auto code = static_cast<unsigned char>(letter);
    return std::isalpha(code) != 0 &&
           std::string_view("aefilnrstu").find(static_cast<char>(std::tolower(code))) == std::string_view::npos;
  };
  const size_t first = line.find_first_not_of(" \t,;|[\"+-.");
  return first != std::string_view::npos && isDecimalDigit(line[first]) && std::ranges::none_of(line, isOfWord);
}

char separatorOfLine(std::string_view line) {
  std::string bare;
  bool quoted = false;
  for (const char letter : withoutPadding(line)) {
    if (letter == '"') quoted = !quoted;
    bare += quoted || letter == '"' ? '0' : letter;
  }
  for (const char separator : {';', '|'}) {
    if (bare.find(separator) != std::string::npos) return separator;
  }
  // Blanks separate only where they alone stand between two values, as in "0,5 1,5" and not in "0, 5".
  for (size_t blank = 0; (blank = bare.find_first_of(" \t", blank)) != std::string::npos;) {
    const size_t after = bare.find_first_not_of(" \t", blank);
    if (bare[blank - 1] != ',' && bare[after] != ',' && bare[after] != ']' && bare[blank - 1] != '[')
      return bare.substr(blank, after - blank) == "\t" ? '\t' : ' ';
    blank = after;
  }
  return bare.find(',') != std::string::npos ? ',' : '\t';
}

/// The last line of numbers among the first hundred has the say, since a title may be a date.
char guessSeparator(std::string_view text) {
  std::string_view chosen;
  bool hasNumbers = false;
  for (int lines = 0; lines < 100 && !text.empty();) {
    const std::string_view line = takeLine(text);
    if (withoutPadding(line).empty() || startsComment(withoutPadding(line))) continue;
    const bool numbers = isLineOfNumbers(line);
    // A row of one value says nothing against the rows before it.
    const bool saysNothing = hasNumbers && line.find_first_of(",;| \t") == std::string_view::npos;
    if ((numbers || !hasNumbers) && !saysNothing) chosen = line;
    hasNumbers = hasNumbers || numbers;
    if (hasNumbers) ++lines;
  }
  return separatorOfLine(chosen);
}

}  // namespace

TextRows::TextRows(std::string_view text) : rest_(text) {
  std::string_view first = takeLine(text);
  if (first.starts_with('"') && first.size() == 7) first = first.substr(1, 5);
  isStated_ = first.starts_with("sep=") && first.size() >= 5;
  separator_ = isStated_ ? first[4] : guessSeparator(rest_);
  if (!isStated_) return;
  rest_ = text;
  linesPassed_ = 1;
}

void TextRows::skipPadding() {
  while (!rest_.empty() && isPadding(rest_[0]) && (rest_[0] != separator_ || separator_ == ' ')) rest_.remove_prefix(1);
}

std::string_view TextRows::takeCell() {
  size_t end = 0;
  if (rest_.starts_with('"')) {
    // A doubled quote is a quote inside the cell.
    while ((end = rest_.find('"', end + 1)) != std::string_view::npos && rest_.substr(end).starts_with("\"\"")) ++end;
    require(end != std::string_view::npos, "line {} opens a quotation that never closes; remove the quote", line_);
    linesPassed_ += std::ranges::count(rest_.substr(0, end), '\n');
  }
  const auto endsCell = [&](char letter) {
    return letter == separator_ || letter == '\n' || (separator_ == ' ' && letter == '\t');
  };
  while (end < rest_.size() && !endsCell(rest_[end])) ++end;
  const std::string_view cell = withoutPadding(rest_.substr(0, end));
  rest_.remove_prefix(end);
  return cell.size() >= 2 && cell.starts_with('"') && cell.ends_with('"')
             ? withoutPadding(cell.substr(1, cell.size() - 2))
             : cell;
}

bool TextRows::next() {
  for (cells_.clear(); cells_.empty() && !rest_.empty();) {
    line_ = ++linesPassed_;
    skipPadding();
    for (bool more = !startsComment(rest_); more;) {
      require(std::ssize(cells_) < kMostColumns, "line {} has more than the limit of {} values; use numpy.save", line_,
              kMostColumns);
      cells_.push_back(takeCell());
      more = !rest_.empty() && rest_[0] != '\n';
      if (more) rest_.remove_prefix(1);
      skipPadding();
    }
    takeLine(rest_);
    while (!cells_.empty() && cells_.back().empty()) cells_.pop_back();
  }
  return !cells_.empty();
}

}  // namespace onnx2rv::data
