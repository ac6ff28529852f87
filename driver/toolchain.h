// The GNU cross tools.
#pragma once

#include <filesystem>
#include <string>
#include <vector>

#include "backend/isa.h"

namespace onnx2rv::driver {

class Toolchain {
 public:
  /// Tools run in `folder`, on relative names, so that no path of this machine gets into what they make.
  Toolchain(backend::Isa isa, std::filesystem::path folder, std::string prefix = {})
      : isa_(std::move(isa)), folder_(std::move(folder)), prefix_(std::move(prefix)) {}

  static bool isInstalled();
  const std::filesystem::path& folder() const { return folder_; }

  /// Runs a tool, such as "as" or "gcc", and returns what it printed.
  std::string run(const std::string& tool, const std::vector<std::string>& arguments) const;
  /// The same, with -march and -mabi.
  void runForTarget(const std::string& tool, std::vector<std::string> arguments) const;

  std::filesystem::path libgcc() const;
  /// picolibc's C library, which holds its maths too.
  std::filesystem::path picolibc() const;
  std::filesystem::path picolibcLicence() const;

 private:
  /// GCC matches its own library folders to -march only by their exact names, and falls back to a 64-bit one
  /// silently. This picks the richest that the ISA can run.
  std::string multilibFolder() const;

  backend::Isa isa_;
  std::filesystem::path folder_;
  std::string prefix_;
};

}  // namespace onnx2rv::driver
