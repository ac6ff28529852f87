// Text for people: messages, colour, tables and a progress bar.
#pragma once

#include <fmt/format.h>

#include <chrono>
#include <cstdio>
#include <string>
#include <vector>

#include "support/os/listener.h"

namespace onnx2rv {

enum class Colour : uint8_t { Plain = 0, Bold = 1, Faint = 2, Red = 31, Green = 32, Yellow = 33, Cyan = 36 };

bool isTerminal(std::FILE* stream);

/// Returns the text as it is, unless `stream` is a terminal and NO_COLOR is not set.
std::string painted(std::string_view text, Colour colour, std::FILE* stream = stdout);

/// Prints one line on standard error, such as "note: ...".
void printMessage(std::string_view kind, Colour colour, std::string_view text);

/// This is for what only the command line does. Code that the library shares tells its Listener.
template <class... Arguments>
void note(fmt::format_string<Arguments...> format, Arguments&&... arguments) {
  Listener().note(format, std::forward<Arguments>(arguments)...);
}

/// Returns a text such as "12,501,632".
std::string withCommas(int64_t number);
/// Leaves out the middle of a text that takes more than `most` columns.
std::string shortened(const std::string& text, size_t most);

class Table {
 public:
  /// `alignments` has a '<' or a '>' for each column.
  Table(std::string alignments, std::vector<std::string> headings);

  void add(std::vector<std::string> cells, Colour colour = Colour::Plain);
  void print(std::string_view indent = "") const;

 private:
  std::string alignments_;
  std::vector<std::pair<std::vector<std::string>, Colour>> rows_;
};

/// The bar is drawn on standard error, if that is a terminal and the work has taken a while. It wipes itself out when
/// it goes.
class ProgressBar {
 public:
  ProgressBar(std::string label, int64_t total, const Listener& listener = {})
      : label_(std::move(label)), total_(total), watched_(listener.watchesProgress()) {}
  ProgressBar(const ProgressBar&) = delete;
  ProgressBar& operator=(const ProgressBar&) = delete;
  ~ProgressBar();

  void advance();

 private:
  using Clock = std::chrono::steady_clock;

  std::string label_;
  int64_t total_;
  bool watched_;
  int64_t done_ = 0;
  Clock::time_point started_ = Clock::now();
  Clock::time_point drawn_ = started_;
};

}  // namespace onnx2rv
