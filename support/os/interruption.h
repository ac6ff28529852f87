// What a signal such as Ctrl-C must undo. It runs no destructor, so folders and children are also listed here.
#pragma once

#include <sys/types.h>

#include <csignal>
#include <filesystem>

namespace onnx2rv {

/// From now on a signal that ends the program first ends its children and removes its temporary folders. A write past
/// the limit on a file's size becomes an error like any other.
void cleanUpOnInterruption();

/// Has an interruption deal with something, for as long as this lives.
class Leftover {
 public:
  /// A folder, with all that is in it.
  explicit Leftover(std::filesystem::path folder);
  /// A child, with its process group if it leads one.
  explicit Leftover(pid_t child);
  Leftover(const Leftover&) = delete;
  Leftover& operator=(const Leftover&) = delete;
  ~Leftover();

 private:
  friend void cleanUpOnInterruption();
  Leftover(std::filesystem::path folder, pid_t child);
  static void interrupt(int signal);

  std::filesystem::path folder_;
  pid_t child_;
  Leftover* older_ = nullptr;
};

/// Puts interruptions off until this goes, for steps that must happen wholly or not at all.
class Uninterrupted {
 public:
  Uninterrupted();
  Uninterrupted(const Uninterrupted&) = delete;
  Uninterrupted& operator=(const Uninterrupted&) = delete;
  ~Uninterrupted();

 private:
  sigset_t before_{};
};

/// Call this in a child between fork and exec, which must run none of our handlers, inherit no blocked signal, and be
/// able to wait for children of its own.
void restoreSignals();

}  // namespace onnx2rv
