// Running other programs: always from a list of arguments, never through a shell.
#pragma once

#include <chrono>
#include <cstdint>
#include <filesystem>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "support/os/descriptor.h"

namespace onnx2rv {

/// Searches PATH, as a shell does, unless the name has a slash.
std::optional<std::filesystem::path> findProgram(const std::string& name);
/// Finds a program, or fails with a message that names the Debian package to install.
std::filesystem::path requireProgram(const std::string& name, std::string_view package);

class Child;

/// A child whose standard input and output are a connection to us. It is killed when this goes, or if we die.
/// Its descriptor 3 is an empty file of its own, and its temporary files go in the folder where it runs.
class Process {
 public:
  using Deadline = std::chrono::steady_clock::time_point;
  enum class Transfer : uint8_t { Complete, Closed, TimedOut };

  Process(const std::vector<std::string>& arguments, const std::filesystem::path& folder);
  Process(const Process&) = delete;
  Process& operator=(const Process&) = delete;
  ~Process();

  Transfer send(std::span<const std::byte> bytes, Deadline deadline);
  Transfer receive(std::span<std::byte> bytes, Deadline deadline);

  struct Ending {
    bool succeeded;
    /// How the program ended, such as "exit status 1" or "Illegal instruction".
    std::string how;
    std::string output;
    std::string errors;
  };
  /// Closes its input, and waits for it to end.
  Ending finish();

 private:
  Descriptor connection_;
  Descriptor errors_;
  std::unique_ptr<Child> child_;
};

/// Runs a tool whose progress the user watches: all that it prints goes straight to our standard error.
Process::Ending runVisibly(const std::vector<std::string>& arguments);

}  // namespace onnx2rv
