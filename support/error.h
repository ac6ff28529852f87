// The two ways in which a command fails: the user can mend a UserError, only we can mend an InternalError.
#pragma once

#include <fmt/format.h>

#include <stdexcept>
#include <string_view>
#include <utility>

namespace onnx2rv {

/// A problem with the model, the data or a tool. The message names the culprit and a way forward.
class UserError : public std::exception {
 public:
  explicit UserError(std::string message) : message_(std::move(message)) {}

  const char* what() const noexcept override { return message_.c_str(); }
  /// Puts where it happened in front of the message. The error can then be thrown on with its own type.
  void prepend(std::string_view place) { message_ = fmt::format("{}: {}", place, message_); }
  /// Does the same for the model's node, unless the error already names one inside it.
  void blameNode(std::string_view node) {
    if (!std::exchange(namesNode_, true)) prepend(node);
  }

 private:
  std::string message_;
  bool namesNode_ = false;
};

/// Arguments that make no sense, whatever the files hold. The program then ends with status 2.
class UsageError : public UserError {
 public:
  using UserError::UserError;
};

/// A broken invariant of the compiler itself.
class InternalError : public std::logic_error {
 public:
  /// `place` is the line of our source that has noticed it.
  InternalError(const std::string& fault, const std::string& place)
      : std::logic_error(fmt::format("{} ({})", fault, place)), fault_(fault), place_(place) {}

  const std::string& fault() const { return fault_; }
  /// Returns the same error, with what was going on in front of it.
  InternalError during(std::string_view activity) const { return {fmt::format("{}: {}", activity, fault_), place_}; }

 private:
  std::string fault_;
  std::string place_;
};

/// This is no template, so that the thousand places that can fail share its code.
[[noreturn]] void throwUserError(fmt::string_view format, fmt::format_args arguments);

template <class... Arguments>
[[noreturn]] void fail(fmt::format_string<Arguments...> format, Arguments&&... arguments) {
  throwUserError(format, fmt::make_format_args(arguments...));
}

/// Fails with the message unless `holds`.
template <class... Arguments>
void require(bool holds, fmt::format_string<Arguments...> format, Arguments&&... arguments) {
  if (!holds) fail(format, std::forward<Arguments>(arguments)...);
}

[[noreturn]] void bug(std::string_view what, const char* file = __builtin_FILE(), int line = __builtin_LINE());

inline void ensure(bool holds, std::string_view what, const char* file = __builtin_FILE(),
                   int line = __builtin_LINE()) {
  if (!holds) bug(what, file, line);
}

}  // namespace onnx2rv
