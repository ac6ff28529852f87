#include "driver/toolchain.h"

#include <algorithm>
#include <sstream>

#include "driver/tool_choice.h"
#include "ir/error.h"
#include "sim/process.h"

namespace onnx2rv::driver {
namespace {

namespace fs = std::filesystem;

constexpr std::string_view kTriple = "riscv64-unknown-elf";

std::string programFor(std::string_view tool) { return fmt::format("{}-{}", kTriple, tool); }
fs::path requireTool(std::string_view tool) {
  return sim::requireProgram(programFor(tool), fmt::format("gcc-{}", kTriple));
}

fs::path requirePicolibcFile(const fs::path& path) {
  require(fs::exists(path),
          "this model needs picolibc's maths routines, and {} is missing; install it (on Debian or Ubuntu: sudo apt "
          "install picolibc-{})",
          path.string(), kTriple);
  return path;
}

}  // namespace

bool ToolChoice::canAssemble() const { return standalone || Toolchain::isInstalled(); }

bool Toolchain::isInstalled() { return sim::findProgram(programFor("as")).has_value(); }

std::string Toolchain::run(const std::string& tool, const std::vector<std::string>& arguments) const {
  std::vector<std::string> command{requireTool(tool).string()};
  command.insert(command.end(), arguments.begin(), arguments.end());
  sim::Process::Ending ending = sim::Process(command, folder_).finish();
  require(ending.succeeded, "{} failed ({}):\n{}", programFor(tool), ending.how, ending.errors);
  while (ending.output.ends_with('\n')) ending.output.pop_back();
  return ending.output;
}

void Toolchain::runForTarget(const std::string& tool, std::vector<std::string> arguments) const {
  arguments.insert(arguments.begin(), {"-march=" + isa_.toolName(), "-mabi=" + isa_.abi()});
  run(tool, arguments);
}

std::string Toolchain::multilibFolder() const {
  std::string best;
  size_t mostExtensions = 0;
  std::istringstream lines(run("gcc", {"-print-multi-lib"}));
  for (std::string line; std::getline(lines, line);) {
    // Such as "rv32imac/ilp32;@march=rv32imac@mabi=ilp32". The default, ".", does not say what it is.
    const std::string folder = line.substr(0, line.find(';'));
    const std::string name = folder == "." ? "rv64imafdc/lp64d" : folder;
    const backend::Isa needs = backend::Isa::parse(name.substr(0, name.find('/')));
    const bool runs = name.ends_with("/" + isa_.abi()) &&
                      std::ranges::all_of(needs.extensions(), [&](const std::string& each) { return isa_.has(each); });
    if (runs && needs.extensions().size() > mostExtensions)
      std::tie(best, mostExtensions) = std::pair(folder, needs.extensions().size());
  }
  require(!best.empty(),
          "{} has no libraries for --march {} with the {} ABI; `{} -print-multi-lib` lists those that it has",
          programFor("gcc"), isa_.name(), isa_.abi(), programFor("gcc"));
  return best;
}

fs::path Toolchain::libgcc() const {
  return fs::path(run("gcc", {"-print-libgcc-file-name"})).parent_path() / multilibFolder() / "libgcc.a";
}

fs::path Toolchain::picolibc() const {
  return requirePicolibcFile(fs::path("/usr/lib/picolibc") / kTriple / "lib" / multilibFolder() / "libc.a");
}

fs::path Toolchain::picolibcLicence() const {
  return fs::path("/usr/share/doc") / fmt::format("picolibc-{}", kTriple) / "copyright";
}

}  // namespace onnx2rv::driver
