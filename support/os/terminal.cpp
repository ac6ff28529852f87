#include "support/os/terminal.h"

#include <fmt/format.h>
#include <unistd.h>

#include <algorithm>
#include <cstdlib>

#include "support/utf8.h"

namespace onnx2rv {
namespace {

constexpr std::string_view kWipeLine = "\r\x1b[K";

std::string_view environmentVariable(const char* name) {
  const char* value = std::getenv(name);
  return value != nullptr ? value : "";
}

}  // namespace

bool isTerminal(std::FILE* stream) { return isatty(fileno(stream)) != 0 && environmentVariable("TERM") != "dumb"; }

std::string painted(std::string_view text, Colour colour, std::FILE* stream) {
  if (colour == Colour::Plain || !isTerminal(stream) || !environmentVariable("NO_COLOR").empty())
    return std::string(text);
  return fmt::format("\x1b[{}m{}\x1b[0m", static_cast<int>(colour), text);
}

void printMessage(std::string_view kind, Colour colour, std::string_view text) {
  fmt::print(stderr, "{} {}\n", painted(fmt::format("{}:", kind), colour, stderr), text);
}

std::string withCommas(int64_t number) { return fmt::format("{}", fmt::group_digits(number)); }

std::string shortened(const std::string& text, size_t most) {
  if (columnsOf(text) <= most) return text;
  const size_t head = (most - 3) / 2;
  return fmt::format("{}...{}", firstColumns(text, head), lastColumns(text, most - 3 - head));
}

Table::Table(std::string alignments, std::vector<std::string> headings) : alignments_(std::move(alignments)) {
  add(std::move(headings), Colour::Bold);
}

void Table::add(std::vector<std::string> cells, Colour colour) {
  cells.resize(alignments_.size());
  rows_.emplace_back(std::move(cells), colour);
}

void Table::print(std::string_view indent) const {
  std::vector<size_t> widths(alignments_.size());
  for (const auto& row : rows_) {
    for (size_t column = 0; column < widths.size(); ++column)
      widths[column] = std::max(widths[column], columnsOf(row.first[column]));
  }
  for (const auto& [cells, colour] : rows_) {
    std::string line;
    for (size_t column = 0; column < widths.size(); ++column) {
      const std::string padding(widths[column] - columnsOf(cells[column]), ' ');
      line += (alignments_[column] == '<' ? cells[column] + padding : padding + cells[column]) + "  ";
    }
    line.erase(line.find_last_not_of(' ') + 1);
    fmt::print("{}{}\n", indent, painted(line, colour));
  }
}

ProgressBar::~ProgressBar() {
  if (drawn_ != started_) std::fwrite(kWipeLine.data(), 1, kWipeLine.size(), stderr);
}

void ProgressBar::advance() {
  using namespace std::chrono_literals;
  constexpr int64_t kWidth = 30;
  if (!watched_) return;
  done_ = std::min(done_ + 1, total_);
  const Clock::time_point now = Clock::now();
  if (done_ == total_ || now - drawn_ < (drawn_ == started_ ? 300ms : 100ms) || !isTerminal(stderr)) return;
  drawn_ = now;
  const auto left = std::chrono::ceil<std::chrono::seconds>((now - started_) * (total_ - done_) / done_);
  fmt::print(stderr, "{}{} [{:<{}}] {}/{}, {} s left", kWipeLine, label_, std::string(kWidth * done_ / total_, '#'),
             kWidth, done_, total_, left.count());
}

}  // namespace onnx2rv
