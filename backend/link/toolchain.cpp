#include "backend/link/toolchain.h"

#include <fmt/format.h>

#include <algorithm>
#include <cstdlib>
#include <sstream>

#include "backend/link/tool_choice.h"
#include "support/error.h"
#include "support/os/process.h"
#include "support/text.h"

namespace onnx2rv::backend {
namespace {

namespace fs = std::filesystem;

constexpr std::string_view kDebianTriple = "riscv64-unknown-elf";

/// People write it with or without the dash, or give the compiler itself.
std::string spelledAsPrefix(std::string named) {
  if (named.ends_with("-gcc")) named.resize(named.size() - 3);
  return named.ends_with('-') ? named : named + '-';
}

/// A toolchain that calls itself riscv32 is the last choice for RV64, as it has no libraries for that.
std::string choosePrefix(const std::string& named, int xlen) {
  if (!named.empty()) return spelledAsPrefix(named);
  if (const char* variable = std::getenv("ONNX2RV_TOOLCHAIN"); variable != nullptr && *variable != '\0')
    return spelledAsPrefix(variable);
  std::string lastChoice;
  for (const std::string prefix : kToolPrefixes) {
    if (!findProgram(prefix + "as")) continue;
    if (xlen == 32 || !prefix.starts_with("riscv32")) return prefix;
    lastChoice = prefix;
  }
  return lastChoice;
}

/// What follows `key` in `text`, up to the next of `ends`.
std::string wordAfter(const std::string& text, std::string_view key, const char* ends) {
  const size_t found = text.find(key);
  const size_t start = found == std::string::npos ? found : text.find_first_not_of(" \t", found + key.size());
  return start == std::string::npos ? "" : text.substr(start, text.find_first_of(ends, start) - start);
}

/// How many extensions a library for `march` uses, or 0 if the ISA lacks one.
size_t extensionsUsedBy(const std::string& march, const Isa& isa) {
  try {
    const Isa needs = Isa::parse(march);
    // Newer compilers list Zicsr and Zifencei for every core, and no routine of theirs uses them. C and G only stand
    // for other extensions, which are in the list too.
    const auto isThere = [&](const std::string& name) {
      return isa.has(name) || name == "zicsr" || name == "zifencei" || name == "c" || name == "g";
    };
    return std::ranges::all_of(needs.extensions(), isThere) ? needs.extensions().size() : 0;
  } catch (const UserError&) {
    return 0;
  }
}

}  // namespace

bool ToolChoice::hasGnuTools() const { return !choosePrefix(prefix, 32).empty(); }

Toolchain::Toolchain(Isa isa, fs::path folder, const std::string& prefix)
    : isa_(std::move(isa)), folder_(std::move(folder)), prefix_(choosePrefix(prefix, isa_.xlen())) {}

fs::path Toolchain::locate(const std::string& tool) const {
  require(
      !prefix_.empty(),
      "{0}-{1} is not on the PATH; install it (on Debian or Ubuntu: sudo apt install gcc-{0}), or name other RISC-V "
      "tools with --toolchain PREFIX; `--standalone --emit lib` needs none",
      kDebianTriple, tool);
  const std::optional<fs::path> program = findProgram(prefix_ + tool);
  require(program.has_value(),
          "there is no program {}{}; --toolchain takes the start of the tools' names, such as "
          "/opt/riscv/bin/riscv-none-elf- (on Debian or Ubuntu: sudo apt install gcc-{})",
          printable(prefix_), tool, kDebianTriple);
  return *program;
}

std::string Toolchain::run(const std::string& tool, const std::vector<std::string>& arguments) const {
  std::vector<std::string> command{locate(tool).string()};
  command.insert(command.end(), arguments.begin(), arguments.end());
  Process::Ending ending = Process(command, folder_).finish();
  require(ending.succeeded, "{}{} failed ({}):\n{}", prefix_, tool, ending.how, ending.errors);
  while (ending.output.ends_with('\n')) ending.output.pop_back();
  return ending.output;
}

void Toolchain::runForTarget(const std::string& tool, std::vector<std::string> arguments) const {
  arguments.insert(arguments.begin(), {"-march=" + isa_.toolName(), fmt::format("-mabi={}", isa_.abi().name)});
  run(tool, arguments);
}

void Toolchain::compileScalar(std::vector<std::string> arguments) const {
  // GCC 14 uses vectors for loops, copies and comparisons, and GCC 12 lacks the options against that. So only the
  // assembler hears of them, and GCC must not write an attribute that would overrule its option.
  const std::string whole = isa_.toolName();
  if (const size_t vectors = whole.find("_zv"); vectors != std::string::npos) {
    arguments.insert(arguments.begin(),
                     {"-march=" + whole.substr(0, vectors), "-mno-riscv-attribute", "-Wa,-march=" + whole});
  }
  runForTarget("gcc", std::move(arguments));
}

std::string Toolchain::multilibFolder() const {
  std::string best;
  size_t mostExtensions = 0;
  const auto consider = [&](const std::string& folder, const std::string& march, const std::string& abi) {
    const size_t extensions = abi == isa_.abi().name ? extensionsUsedBy(march, isa_) : 0;
    if (extensions > mostExtensions) {
      best = folder;
      mostExtensions = extensions;
    }
  };
  std::istringstream lines(run("gcc", {"-print-multi-lib"}));
  // A line looks like "rv32imac/ilp32;@march=rv32imac@mabi=ilp32". Variants, such as for C++ without RTTI, follow the
  // plain one.
  for (std::string line; std::getline(lines, line);)
    consider(line.substr(0, line.find(';')), wordAfter(line, "@march=", "@"), wordAfter(line, "@mabi=", "@"));
  // The default folder does not say what it is for, and asking takes as long as a small compilation.
  if (mostExtensions < isa_.extensions().size()) {
    const std::string defaults = run("gcc", {"-Q", "--help=target"});
    consider(".", wordAfter(defaults, "-march=", "\n"), wordAfter(defaults, "-mabi=", "\n"));
  }
  require(!best.empty(),
          "{0}gcc has no libraries for --march {1} with the {2} ABI; `{0}gcc -print-multi-lib` lists those that it has",
          prefix_, isa_.name(), isa_.abi().name);
  return best;
}

fs::path Toolchain::libgcc() const {
  return fs::path(run("gcc", {"-print-libgcc-file-name"})).parent_path() / multilibFolder() / "libgcc.a";
}

fs::path Toolchain::picolibc() const {
  const std::string triple = run("gcc", {"-dumpmachine"});
  const fs::path root = fs::canonical(locate("gcc")).parent_path().parent_path();
  const fs::path library = fs::path(triple) / "lib" / multilibFolder() / "libc.a";
  // Debian puts it in the first place, and toolchains that bring their own put it in the second.
  for (const char* place : {"lib/picolibc", "picolibc"}) {
    if (fs::exists(root / place / library)) return root / place / library;
  }
  fail(
      "this model needs picolibc's maths routines, and {}gcc has no picolibc; install it (on Debian or Ubuntu: sudo "
      "apt "
      "install picolibc-{}), or use --precision fixed",
      prefix_, kDebianTriple);
}

fs::path Toolchain::picolibcLicence() const {
  return fs::path("/usr/share/doc") / fmt::format("picolibc-{}", kDebianTriple) / "copyright";
}

}  // namespace onnx2rv::backend
