// The two ways in which a command fails: the user can mend a UserError, only we can mend an InternalError.
#pragma once

#include <fmt/format.h>

#include <stdexcept>
#include <string_view>
#include <utility>

namespace onnx2rv {

/// A problem with the model, the data or a tool. The message names the culprit and a way forward.
class UserError : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

/// A broken invariant of the compiler itself.
class InternalError : public std::logic_error {
 public:
  using std::logic_error::logic_error;
};

template <class... Arguments>
[[noreturn]] void fail(fmt::format_string<Arguments...> format, Arguments&&... arguments) {
  throw UserError(fmt::format(format, std::forward<Arguments>(arguments)...));
}

/// Fails with the message unless `holds`.
template <class... Arguments>
void require(bool holds, fmt::format_string<Arguments...> format, Arguments&&... arguments) {
  if (!holds) fail(format, std::forward<Arguments>(arguments)...);
}

[[noreturn]] inline void bug(std::string_view what, const char* file = __builtin_FILE(), int line = __builtin_LINE()) {
  throw InternalError(fmt::format("{} ({}:{})", what, file, line));
}

inline void ensure(bool holds, std::string_view what, const char* file = __builtin_FILE(),
                   int line = __builtin_LINE()) {
  if (!holds) bug(what, file, line);
}

}  // namespace onnx2rv
