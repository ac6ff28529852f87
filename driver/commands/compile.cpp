#include <utility>

#include "driver/commands/shared.h"
#include "driver/workshop/images.h"
#include "driver/workshop/self_test.h"
#include "driver/workshop/workshop.h"
#include "ir/printer.h"

namespace onnx2rv::driver {
namespace {

std::string kindFor(const CompileArguments& arguments) {
  if (!arguments.emit.empty()) return arguments.emit;
  const std::string extension = arguments.output.extension().string();
  if (extension == ".a")
    throw UsageError(
        fmt::format("-o {}: a library is a folder of files; name one, with --emit lib", arguments.output.string()));
  if (extension == ".bin" || extension == ".hex" || extension == ".uf2") return extension.substr(1);
  if (extension == ".s" || extension == ".S" || extension == ".asm") return "asm";
  if (extension == ".ir") return "ir";
  std::error_code error;
  return !arguments.output.has_filename() || std::filesystem::is_directory(arguments.output, error) ? "lib" : "elf";
}

struct Emitted {
  /// With the sizes that only assembling tells.
  sim::Manifest manifest;
  Footprint footprint = footprintOf(manifest);
};

/// The weights of a large model go in a file beside it, as bytes.
void publishAssembly(const backend::Module& module, const std::filesystem::path& output, const Listener& listener) {
  if (!module.isLarge()) return publishText(module.assembly(std::nullopt), output);
  std::error_code error;
  require(!is_other(status(output, error)),
          "-o {}: a model this large keeps its weights in a file beside its assembly; name a plain file",
          output.string());
  const auto weights = std::filesystem::path(output).replace_extension(".weights.bin");
  const sim::TemporaryFolder folder;
  sim::writeFile(folder / "weights", module.constantPieces());
  publishText(module.assembly(weights.filename().string()), output);
  sim::publishFile(folder / "weights", weights);
  listener.note("the weights are in {}; assemble in that folder, or name it with -I", weights.string());
}

Emitted emit(const frontend::Model& source, const Compilation& compilation, const std::string& kind,
             const CompileArguments& arguments, const CompileOptions& options) {
  if (kind == "asm" || kind == "ir") {
    const Emitted emitted{compilation.tools.canAssemble() ? Workshop(compilation).manifest() : compilation.manifest};
    kind == "ir" ? publishText(ir::toText(compilation.function), arguments.output)
                 : publishAssembly(compilation.program.module, arguments.output, options.listener);
    return emitted;
  }
  const Workshop workshop(compilation);
  if (kind == "lib") {
    sim::publishFiles(workshop.buildLibrary(), arguments.output);
    if (workshop.manifest().weightBytes > backend::kMostNearBytes) {
      options.listener.note("the weights are more than code can reach across, so link with -T {}.ld",
                            (arguments.output / workshop.manifest().name).string());
    }
    return {workshop.manifest()};
  }
  std::optional<std::string> selfTest;
  if (!arguments.selfTest.empty()) selfTest = selfTestHeader(source, compilation, arguments.selfTest, options);
  const bool standsAlone = compilation.board.name == "linux" && !compilation.board.chip && !selfTest;
  const std::filesystem::path elf = standsAlone ? workshop.buildExecutable() : workshop.buildFirmware(selfTest);
  const sim::TemporaryFolder folder;
  sim::publishFile(kind == "elf" ? elf : writeImage(elf, *imageFormatNamed(kind), compilation.board, folder.path()),
                   arguments.output);
  return compilation.board.chip ? Emitted{workshop.manifest(), footprintOf(elf)} : Emitted{workshop.manifest()};
}

void printSummary(const Emitted& emitted, const Board& board, const std::filesystem::path& output) {
  const auto& [manifest, footprint] = emitted;
  fmt::print("{}: {} on {} for {}, {} multiply-accumulates\n", output.string(), manifest.precision, manifest.march,
             manifest.board, withCommas(manifest.macs));
  const Footprint ofModel = footprintOf(manifest);
  const auto line = [&](std::string_view what, int64_t Footprint::*bytes, Memory Chip::*memory, std::string parts) {
    const int64_t used = emitted.footprint.*bytes;
    std::string share;
    if (board.chip) {
      const int64_t available = (*board.chip.*memory).bytes;
      share = fmt::format(" of {:>9} ({:>3}%)", withCommas(available), ceilDivide(100 * used, available));
    }
    if (used > ofModel.*bytes) parts += fmt::format(", firmware {}", withCommas(used - ofModel.*bytes));
    fmt::print("  {:<5} {:>11} bytes{}  {}\n", what, withCommas(used), share, parts);
  };
  const std::string code = manifest.codeBytes ? withCommas(*manifest.codeBytes) : "not assembled";
  line("flash", &Footprint::flashBytes, &Chip::flash,
       fmt::format("code {}, weights {}", code, withCommas(manifest.weightBytes)));
  line("RAM", &Footprint::ramBytes, &Chip::ram,
       fmt::format("arena {}, stack {}", withCommas(manifest.arenaBytes), withCommas(manifest.stackBytes)));
  if (!board.chip) fmt::print("  {} sets no limit on either.\n", manifest.board);
  if (manifest.floatNodes.empty()) return;
  fmt::print("These nodes run in {}, and the others as integers:\n", manifest.floatPrecision);
  for (const std::string& node : manifest.floatNodes) fmt::print("  {}\n", printable(node));
}

std::pair<Emitted, Board> compileToFiles(const ModelArguments& model, const CompileArguments& arguments) {
  const std::string kind = kindFor(arguments);
  const std::optional<ImageFormat> format = imageFormatNamed(kind);
  if (!arguments.selfTest.empty() && !format)
    throw UsageError(fmt::format("--self-test builds a firmware, so it does not go with --emit {}", kind));
  std::error_code error;
  require(!std::filesystem::equivalent(model.path, arguments.output, error),
          "-o {} is the model itself; choose another name", arguments.output.string());
  frontend::Model source = readModel(model.path, model);
  CompileOptions options = optionsFor(source, model);
  options.wholeFirmware = format.has_value();
  if (format) requireImageFormat(*format, findBoard(options.board));
  // Only a self-test looks at the model again, so otherwise each form of the weights goes once the next is made.
  const bool testsItself = !arguments.selfTest.empty();
  Compilation compilation = compileModel(testsItself ? source : std::exchange(source, {}), model.path, options);
  if (!testsItself && kind != "ir") compilation.function = {};
  return {emit(source, compilation, kind, arguments, options), compilation.board};
}

}  // namespace

std::string compileAsJson(const ModelArguments& model, const CompileArguments& arguments) {
  return toJson(compileToFiles(model, arguments).first.manifest);
}

int compileCommand(const ModelArguments& model, const CompileArguments& arguments) {
  const auto [emitted, board] = compileToFiles(model, arguments);
  model.json ? fmt::print("{}", toJson(emitted.manifest)) : printSummary(emitted, board, arguments.output);
  return 0;
}

}  // namespace onnx2rv::driver
