#include "driver/workshop.h"

#include <fmt/core.h>

#include "driver/c_header.h"
#include "driver/firmware.h"
#include "frontend/files/file.h"
#include "ir/error.h"
#include "sim/elf.h"

namespace onnx2rv::driver {
namespace {

namespace fs = std::filesystem;

/// Gathers the model and the routines that it pulled in under the model's own section names. picolibc keeps a few
/// constants in .sdata; they go with the other constants, so that the library has nothing writable. Its .bss is empty.
/// Far weights keep their section to themselves.
constexpr std::string_view kMergeScript = R"(SECTIONS {{
  .text.{0} 0 : {{ *(.text .text.*) }}
  {1}
  {2} 0 : {{ *(.rodata .rodata.* .srodata .srodata.* .sdata .sdata.* .data .data.*) }}
  /DISCARD/ : {{ *(.comment .debug* .eh_frame .bss) }}
}})";

/// FNV-1a, which unlike std::hash is the same in every build.
uint64_t fingerprintOf(std::string_view bytes) {
  uint64_t hash = 0xcbf29ce484222325;
  for (const char byte : bytes) hash = (hash ^ static_cast<unsigned char>(byte)) * 0x100000001b3;
  return hash;
}

}  // namespace

Workshop::Workshop(const Compilation& compilation)
    : board_(compilation.board),
      manifest_(compilation.manifest),
      isa_(compilation.program.module.isa()),
      tools_(compilation.tools),
      toolchain_(isa_, folder_.path(), tools_.prefix),
      usesLibm_(compilation.program.module.usesLibm()),
      hasFarConstants_(compilation.program.module.hasFarConstants()) {
  const backend::Module& module = compilation.program.module;
  sim::writeFile(folder_ / "model.s", module.assembly("constants.bin"));
  sim::writeFile(folder_ / "constants.bin", module.constantPieces());
  toolchain_.runForTarget("as", {"model.s", "-o", "model.o"});
  fs::remove(folder_ / "constants.bin");
  if (usesLibm_) addMathRoutines();

  manifest_.codeBytes = manifest_.weightBytes = 0;
  for (const sim::ElfSection& section : sim::readElfSections(folder_ / "model.o")) {
    if (section.allocated)
      (section.executable ? *manifest_.codeBytes : manifest_.weightBytes) += static_cast<int64_t>(section.size);
  }
}

/// Their symbols become local, so that they clash with no C library and no other model.
void Workshop::addMathRoutines() const {
  const std::string& name = manifest_.name;
  const std::string weights = backend::farSectionOf(name);
  const std::string near = hasFarConstants_ ? weights + ".near" : weights;
  const std::string apart = hasFarConstants_ ? fmt::format("{0} 0 : {{ *({0}) }}", weights) : "";
  sim::writeFile(folder_ / "merge.ld", fmt::format(kMergeScript, name, apart, near));
  toolchain_.run("ld", {"-r", "-m", fmt::format("elf{}lriscv", isa_.xlen()), "-T", "merge.ld", "model.o",
                        toolchain_.picolibc().string(), "-o", "merged.o"});
  toolchain_.run("objcopy",
                 {"--wildcard", "--keep-global-symbol", name + "_run*", "--keep-global-symbol", name + "_hart_wa*",
                  "--keep-global-symbol", name + "_reset", "--keep-global-symbol", name + "_step",
                  "--keep-global-symbol", name + "_set_dim_*", "--keep-global-symbol", name + "_*put_*",
                  "--set-section-flags", near + "=alloc,load,readonly,data,contents", "merged.o", "model.o"});
  fs::remove(folder_ / "merged.o");
}

std::vector<fs::path> Workshop::buildLibrary() const {
  const std::string& name = manifest_.name;
  fs::create_directory(folder_ / "library");
  std::vector<fs::path> files;
  const auto add = [&](const std::string& file) { return files.emplace_back(folder_ / "library" / file); };
  sim::writeFile(add(name + ".h"), headerFor(manifest_));
  sim::writeFile(add(name + ".json"), toJson(manifest_));
  if (hasFarConstants_) sim::writeFile(add(name + ".ld"), backend::farLinkerScriptOf(name));
  fs::create_hard_link(folder_ / "model.o", folder_ / "library" / (name + ".o"));
  toolchain_.run("ar", {"rcsD", add(fmt::format("lib{}.a", name)).string(), fmt::format("library/{}.o", name)});
  if (usesLibm_ && fs::exists(toolchain_.picolibcLicence()))
    fs::copy_file(toolchain_.picolibcLicence(), add(name + ".picolibc-licence.txt"));
  return files;
}

fs::path Workshop::link(const FirmwareParts& parts) const {
  const fs::path folder = folder_ / (parts.board.chip ? "chip" : "emulator");
  fs::create_directory(folder);
  return linkFirmware(parts, Toolchain(isa_, folder, tools_.prefix));
}

FirmwareParts Workshop::partsOfFirmware() const {
  FirmwareParts parts{board_, manifest_, folder_ / "model.o"};
  if (const std::optional<Chip>& chip = board_.chip) {
    const uint64_t modelId = fingerprintOf(frontend::readFile(parts.object) + toJson(manifest_));
    parts.manifest.serial = {modelId, chip->baud, chip->clockHertz, chip->qemuMachine};
  }
  return parts;
}

Footprint Workshop::measureFirmware() const { return footprintOf(link(partsOfFirmware())); }

fs::path Workshop::buildExecutable() const {
  FirmwareParts parts = partsOfFirmware();
  parts.standsAlone = true;
  return link(parts);
}

fs::path Workshop::buildFirmware(const std::optional<std::string>& selfTestHeader) const {
  FirmwareParts parts = partsOfFirmware();
  require(board_.chip || !selfTestHeader,
          "--self-test is for a chip, which {} is not; choose one with --board, or use `verify`", board_.name);
  if (!board_.chip) return link(parts);

  FirmwareParts twin{findBoard("qemu-virt"), manifest_, parts.object};
  twin.manifest.board = twin.board.name;
  parts.twin = link(twin);
  parts.selfTestHeader = selfTestHeader;
  parts.manifest.selfTest = selfTestHeader.has_value();
  const fs::path elf = link(parts);
  // The model has been fitted to the board with the usual firmware, so only the self-test's sample can be too much.
  const Footprint footprint = footprintOf(elf);
  require(footprint.fits(*board_.chip),
          "with its sample, the firmware needs {} bytes of flash and {} of RAM, and {} has {} and {}; try --optimize "
          "size, or leave out --self-test",
          footprint.flashBytes, footprint.ramBytes, board_.name, board_.chip->flash.bytes, board_.chip->ram.bytes);
  return elf;
}

}  // namespace onnx2rv::driver
