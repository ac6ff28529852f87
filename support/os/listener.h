// Who hears of the work as it goes: a person at the terminal, or a program that has called the library.
#pragma once

#include <fmt/format.h>

#include <memory>
#include <string>
#include <vector>

namespace onnx2rv {

class Listener {
 public:
  /// Notes and progress go to standard error. This and its copies print each note once, however many runs give it.
  Listener() = default;
  /// Notes go into the list, which must outlive every copy of this, and nothing is printed.
  explicit Listener(std::vector<std::string>& notes) : notes_(&notes) {}

  template <class... Arguments>
  void note(fmt::format_string<Arguments...> format, Arguments&&... arguments) const {
    hear(fmt::format(format, std::forward<Arguments>(arguments)...));
  }
  /// This is for what may make the outputs wrong.
  void warn(const std::string& text) const { hear(text, true); }
  /// Passes on a longer text, such as the IR, just as it is.
  void show(const std::string& text) const;
  bool watchesProgress() const { return notes_ == nullptr; }

 private:
  void hear(const std::string& text, bool isWarning = false) const;

  std::vector<std::string>* notes_ = nullptr;
  std::shared_ptr<std::vector<std::string>> printed_ = std::make_shared<std::vector<std::string>>();
};

}  // namespace onnx2rv
