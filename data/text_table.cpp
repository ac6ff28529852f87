#include "data/text_table.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <array>
#include <cctype>
#include <charconv>
#include <cmath>

#include "data/text_rows.h"
#include "support/algorithms.h"
#include "support/decoding.h"
#include "support/error.h"
#include "support/text.h"

namespace onnx2rv::data {
namespace {

using Cells = std::span<const std::string_view>;

bool isAllDigits(std::string_view text) {
  return !text.empty() && std::ranges::all_of(text, [](char letter) { return letter >= '0' && letter <= '9'; });
}

bool spells(std::string_view cell, std::string_view lowerCase) {
  return std::ranges::equal(cell, lowerCase, [](unsigned char own, char other) { return std::tolower(own) == other; });
}

template <class Value>
std::optional<Value> wholeCellAs(std::string_view cell) {
  if (cell.starts_with('+') && !cell.starts_with("+-")) cell.remove_prefix(1);
  Value value{};
  const auto [end, error] = std::from_chars(cell.data(), cell.data() + cell.size(), value);
  return error == std::errc() && end == cell.data() + cell.size() ? std::optional(value) : std::nullopt;
}

/// The number may have a decimal point or a decimal comma.
std::optional<double> numberIn(std::string_view cell) {
  constexpr std::string_view kMinusSign = "\xe2\x88\x92";
  if (const std::optional<double> plain = wholeCellAs<double>(cell)) return plain;
  if (spells(cell, "true")) return 1;
  if (spells(cell, "false")) return 0;
  const bool hasMinusSign = cell.starts_with(kMinusSign);
  std::string respelled(cell.substr(hasMinusSign ? kMinusSign.size() - 1 : 0));
  if (hasMinusSign) respelled[0] = '-';
  std::ranges::replace(respelled, ',', '.');
  return wholeCellAs<double>(respelled);
}

/// Whether a cell is a value, if a faulty or a missing one, and so no name of a column.
bool isMeantAsValue(std::string_view cell) {
  constexpr auto kMissing = std::to_array<std::string_view>({"na", "n/a", "#n/a", "null", "none", "?", "-"});
  if (numberIn(cell) || std::ranges::any_of(kMissing, [&](auto word) { return spells(cell, word); })) return true;
  if (cell.starts_with('#')) return cell.ends_with('!') || cell.ends_with('?');
  const size_t first = cell.find_first_not_of("+-.($'=\"");
  if (first == std::string_view::npos || !isAllDigits(cell.substr(first, 1))) return false;
  return std::ranges::count_if(cell, [](unsigned char letter) { return std::isalpha(letter) != 0; }) <= 2;
}

bool isWord(std::string_view cell) { return !cell.empty() && !isMeantAsValue(cell); }

/// Names or units, among which a dash stands for none.
bool isRowOfWords(Cells cells) {
  return std::ranges::any_of(cells, isWord) &&
         std::ranges::all_of(cells, [](std::string_view cell) { return cell == "-" || !isMeantAsValue(cell); });
}

/// This holds for a cell such as "1,234", which is also how a thousand and more is written.
bool mayGroupThousands(std::string_view cell, size_t mark) {
  const size_t first = cell.starts_with('-') || cell.starts_with('+') ? 1 : 0;
  return mark - first <= 3 && cell[first] != '0' && isAllDigits(cell.substr(first, mark - first)) &&
         cell.size() - mark == 4 && isAllDigits(cell.substr(mark + 1));
}

/// 0, 1, 2, ..., as pandas names columns that have no names.
bool countsFromZero(Cells cells) {
  for (size_t index = 0; index < cells.size(); ++index) {
    if (cells[index] != std::to_string(index)) return false;
  }
  return true;
}

std::string excerptOf(std::string_view cell) {
  constexpr size_t kLongest = 40;
  return fmt::format("\"{}{}\"", printable(cell.substr(0, kLongest)), cell.size() > kLongest ? "..." : "");
}

size_t leadingEmptyCells(Cells cells) {
  return std::ranges::find_if_not(cells, &std::string_view::empty) - cells.begin();
}

class TableReader {
 public:
  TableReader(std::string_view text, Notes& notes) : rows_(text), notes_(notes) {}

  ir::Tensor read(bool expectsPairs) {
    skipHeading();
    // The first pass finds every fault before any memory is spent, and the type.
    const TextRows first = rows_;
    int64_t count = 0;
    do {
      checkRow();
      ++count;
    } while (rows_.next());
    checkDecimalMarks();
    checkPairs(expectsPairs, count);

    const bool integers = allIntegers_ && hasLongInteger_;
    const ir::ElementType type = integers ? ir::ElementType::Int64 : ir::ElementType::Float64;
    const ir::Dims dims{count, std::ranges::count(roles_, Role::Numbers)};
    Bytes bytes(ir::elementCount(dims) * bytesOf(type));
    int64_t index = 0;
    rows_ = first;
    do {
      for (size_t column = 0; column < roles_.size(); ++column) {
        if (roles_[column] != Role::Numbers) continue;
        const std::string_view cell = rows_.cells()[column];
        writeElement(bytes.data(), type, index++,
                     integers ? ir::Number{.integer = *wholeCellAs<int64_t>(cell)} : ir::Number{*numberIn(cell)});
      }
    } while (rows_.next());
    return {type, dims, std::move(bytes)};
  }

 private:
  enum class Role : uint8_t { Numbers, Margin, Index, Words };
  struct Sighting {
    size_t line;
    std::string_view cell;
  };
  struct DecimalMark {
    std::optional<Sighting> first;
    /// Whether some number has it where no separator of thousands could stand.
    bool isCertain = false;
  };

  /// A row that has values is data, however faulty, unless it is a title such as "Run 3": it starts with a word, and
  /// differs from what follows in its width and by having fewer values.
  bool isHeading() const {
    const Cells cells = rows_.cells();
    if (isRowOfWords(cells)) return true;
    TextRows following = rows_;
    if (!following.next()) return false;
    const Cells below = following.cells();
    if (isRowOfWords(below) &&
        !std::ranges::all_of(cells, [](std::string_view cell) { return cell.empty() || numberIn(cell).has_value(); })) {
      return true;
    }
    if (isWord(cells[leadingEmptyCells(cells)])) {
      return below.size() != cells.size() &&
             std::ranges::count_if(cells, isMeantAsValue) < std::ranges::count_if(below, isMeantAsValue);
    }
    return isNumberedHeader(cells, below);
  }

  bool isNumberedHeader(Cells cells, Cells below) const {
    if (cells.size() != below.size() || cells.size() < 2) return false;
    if (cells[0].empty() && below[0] == "0") return countsFromZero(cells.subspan(1));
    if (!countsFromZero(cells)) return false;
    const bool overWholeNumbers =
        std::ranges::all_of(below, [](std::string_view cell) { return wholeCellAs<int64_t>(cell).has_value(); });
    require(overWholeNumbers,
            "line {} counts 0, 1, ..., so it could be a header of column numbers or a row of data; delete it if it is "
            "a header (header=False in pandas), or write its first value as 0.0",
            rows_.line());
    notes_.push_back(fmt::format("line {} counts 0, 1, ... and is taken as data; delete it if it is a header",  //
                                 rows_.line()));
    return false;
  }

  /// Stops on the first row of data.
  void skipHeading() {
    constexpr int kMostHeadingRows = 1000;
    std::vector<std::string_view> header;
    size_t headerLine = 0;
    for (int skipped = 0;; ++skipped) {
      require(skipped < kMostHeadingRows && rows_.next(),
              "it has no row of numbers{}; give a table with one sample on each row",
              skipped < kMostHeadingRows ? "" : " near its start");
      if (!isHeading()) break;
      header = rows_.cells();
      headerLine = rows_.line();
    }
    firstLine_ = rows_.line();
    if (headerLine > 0) notes_.push_back(fmt::format("the text up to line {} is skipped as a heading", headerLine));
    assignRoles(header);
  }

  void assignRoles(Cells header) {
    const Cells cells = rows_.cells();
    roles_.assign(cells.size(), Role::Numbers);
    hasHeader_ = header.size() == cells.size();
    // Under a name, an empty cell is a missing value and no margin.
    const size_t margin = std::min(leadingEmptyCells(cells), hasHeader_ ? leadingEmptyCells(header) : SIZE_MAX);
    std::fill_n(roles_.begin(), margin, Role::Margin);
    if (!hasHeader_) return;
    if (margin == 0 && leadingEmptyCells(header) == 1) roles_[0] = Role::Index;
    constexpr size_t kMostListed = 8;
    std::vector<std::string> taken;
    std::vector<std::string> skipped;
    for (size_t column = margin; column < cells.size(); ++column) {
      if (isWord(cells[column]) && roles_[column] == Role::Numbers) roles_[column] = Role::Words;
      std::vector<std::string>& list = roles_[column] == Role::Numbers ? taken : skipped;
      if (list.size() <= kMostListed) list.push_back(list.size() < kMostListed ? excerptOf(header[column]) : "...");
    }
    require(!taken.empty(), "line {} has no numbers; give a table with one sample on each row", firstLine_);
    if (!skipped.empty())
      notes_.push_back(fmt::format("left out as an index or as text: column {}", fmt::join(skipped, ", ")));
    if (taken.size() > 1)
      notes_.push_back(fmt::format("columns count by position, not by name: {}", fmt::join(taken, ", ")));
  }

  void checkRow() {
    const Cells cells = rows_.cells();
    const size_t shared = std::min(cells.size(), roles_.size());
    for (size_t column = 0; column < shared; ++column) {
      if (roles_[column] == Role::Numbers) checkCell(cells[column], column);
      require(roles_[column] != Role::Margin || cells[column].empty(),
              "line {}, column {} is empty; fill it in, or delete the row", firstLine_, column + 1);
      require(roles_[column] != Role::Words || !numberIn(cells[column]),
              "column {} has text on line {} and a number on line {}; correct it, or delete the column", column + 1,
              firstLine_, rows_.line());
    }
    require(cells.size() <= roles_.size() && !contains(std::span(roles_).subspan(shared), Role::Numbers),
            "line {} has {} values and line {} has {}; every row needs the same number{}", firstLine_, roles_.size(),
            rows_.line(), cells.size(),
            rows_.separator() == ',' ? ", and decimal commas need a first line \"sep=;\"" : "");
    mayBeDecimals_ = mayBeDecimals_ && cells.size() == 2 && wholeCellAs<int64_t>(cells[0]) &&
                     isAllDigits(cells[1].substr(0, cells[1].find_first_of("eE"))) &&
                     cells[1].data() == cells[0].data() + cells[0].size() + 1;
  }

  void checkCell(std::string_view cell, size_t column) {
    require(!cell.empty(), "line {}, column {} is empty; fill it in, or delete the row", rows_.line(), column + 1);
    const std::optional<double> number = numberIn(cell);
    if (!number) {
      require(!hasLostLetters(cell),
              "line {}, column {} cannot be read, because the file's encoding is not UTF-8; save it as UTF-8",
              rows_.line(), column + 1);
      fail(
          "line {}, column {} is {}, which is not a number; write plain numbers, without units or separators of "
          "thousands, and delete other columns and rows",
          rows_.line(), column + 1, excerptOf(cell));
    }
    allIntegers_ = allIntegers_ && wholeCellAs<int64_t>(cell);
    hasLongInteger_ = hasLongInteger_ || std::abs(*number) >= 0x1p53;
    const size_t position =
        std::ranges::find_if(cell, [](char letter) { return letter == '.' || letter == ','; }) - cell.begin();
    if (position == cell.size()) return;
    DecimalMark& mark = cell[position] == '.' ? point_ : comma_;
    if (!mark.first) mark.first = {rows_.line(), cell};
    mark.isCertain = mark.isCertain || !mayGroupThousands(cell, position);
  }

  void checkDecimalMarks() const {
    if (point_.first && comma_.first) {
      fail(
          "line {} has {} and line {} has {}, so a point or a comma may separate thousands; use one decimal mark, and "
          "no separator of thousands",
          point_.first->line, excerptOf(point_.first->cell), comma_.first->line, excerptOf(comma_.first->cell));
    }
    // Semicolons come from places where the comma is decimal and the point groups thousands.
    const DecimalMark& doubtful = rows_.separator() == ';' ? point_ : comma_;
    if (!doubtful.first || doubtful.isCertain) return;
    fail(
        "line {} has {}, which could be a fraction or a whole number with a separator of thousands; remove such "
        "separators, or add a 0 to the end of one fraction",
        doubtful.first->line, excerptOf(doubtful.first->cell));
  }

  void checkPairs(bool expectsPairs, int64_t rows) const {
    if (!mayBeDecimals_ || rows_.separator() != ',' || rows_.isSeparatorStated() || hasHeader_) return;
    require(expectsPairs,
            "line {} could be two numbers, or one with a decimal comma; add a first line \"sep=,\" for two, or "
            "\"sep=;\" for one",
            firstLine_);
    if (rows > 1)
      notes_.emplace_back("each line is taken as two numbers; for decimal commas, add a first line \"sep=;\"");
  }

  TextRows rows_;
  Notes& notes_;
  size_t firstLine_ = 0;
  /// The role of each cell of the first row of data.
  std::vector<Role> roles_;
  bool hasHeader_ = false;
  DecimalMark point_;
  DecimalMark comma_;
  /// Whether every row so far reads as one number with a decimal comma, too.
  bool mayBeDecimals_ = true;
  bool allIntegers_ = true;
  bool hasLongInteger_ = false;
};

}  // namespace

ir::Tensor parseTextTable(std::string_view contents, bool expectsPairs, Notes& notes) {
  const std::string text = decodeText(contents);
  return TableReader(text, notes).read(expectsPairs);
}

}  // namespace onnx2rv::data
