#include "sim/tracer.h"

#include <fstream>
#include <map>

#include "backend/link/manifest.h"
#include "sim/count_plugin.h"
#include "support/algorithms.h"
#include "support/bytes.h"
#include "support/os/output_file.h"

namespace onnx2rv {
/// Built into the program by cmake/Embed.cmake.
std::map<std::string_view, std::string_view> qemuPlugins();
}  // namespace onnx2rv

namespace onnx2rv::sim {

namespace fs = std::filesystem;

Tracer::Tracer(const fs::path& elf, fs::path folder) : folder_(std::move(folder)), option_("./count.so") {
  // The plugin goes under a plain name, because QEMU's options give commas a meaning.
  writeFile(folder_ / "count.so", qemuPlugins().at("count_plugin.so"));
  for (const ElfSection& section : readLoadedSections(elf)) {
    if (section.executable) code_.push_back({section.address, readElfSection(elf, section)});
  }
  const std::string model = backend::readManifest(elf).name;
  for (const ElfFunction& function : readElfFunctions(elf)) {
    if (contains(std::array{model + "_run", model + "_step", model + "_run_hart"}, function.name)) mark(function);
    if (function.name.ends_with("_wait")) waits_.push_back(function);
  }
}

std::string_view Tracer::codeAt(uint64_t address, uint64_t size) const {
  for (const Code& section : code_) {
    const uint64_t offset = address - section.address;
    if (offset < section.bytes.size() && size <= section.bytes.size() - offset)
      return std::string_view(section.bytes).substr(offset, size);
  }
  fail("the firmware has no code at {:#x}; compile it again", address);
}

void Tracer::mark(const ElfFunction& entryPoint) {
  constexpr std::array kReturns{std::string_view("\x82\x80", 2), std::string_view("\x67\x80\x00\x00", 4)};
  option_ += fmt::format(",enter={:#x}", entryPoint.address);
  const std::string_view code = codeAt(entryPoint.address, entryPoint.size);
  for (size_t offset = 0, length = 0; offset < code.size(); offset += length) {
    length = (code[offset] & 3) == 3 ? 4 : 2;
    if (contains(kReturns, code.substr(offset, length)))
      option_ += fmt::format(",leave={:#x}", entryPoint.address + offset);
  }
}

Trace Tracer::readTrace(const fs::path& file) const {
  std::vector<counted_edge> edges(fs::file_size(file) / sizeof(counted_edge));
  std::ifstream(file, std::ios::binary)
      .read(reinterpret_cast<char*>(edges.data()), static_cast<std::streamsize>(std::span(edges).size_bytes()));
  std::erase_if(edges, [&](const counted_edge& edge) {
    return std::ranges::any_of(waits_,
                               [&](const ElfFunction& wait) { return edge.address - wait.address < wait.size; });
  });
  std::ranges::sort(edges, {}, [](const counted_edge& edge) { return std::pair(edge.to, edge.from); });

  Trace trace;
  std::map<uint32_t, size_t> positions;
  for (const counted_edge& edge : edges) {
    if (!positions.try_emplace(edge.to, trace.blocks.size()).second) continue;
    const auto code = std::as_bytes(std::span(codeAt(edge.address, edge.bytes)));
    trace.blocks.push_back({edge.address, Bytes(code.begin(), code.end())});
  }
  for (const counted_edge& edge : edges) {
    const auto from = positions.find(edge.from);
    trace.edges.push_back(
        {from == positions.end() ? std::nullopt : std::optional(from->second), positions.at(edge.to), edge.count});
    trace.instructions += edge.count * edge.instructions;
  }
  return trace;
}

RunReport Tracer::complete(RunReport report) const {
  std::map<int, fs::path> files;
  for (const fs::path& file : fs::directory_iterator(folder_)) {
    if (file.filename().string().starts_with(COUNT_FILE_PREFIX))
      files[std::stoi(file.extension().string().substr(1))] = file;
  }
  for (const auto& [hart, file] : files) {
    report.harts.push_back(readTrace(file));
    fs::remove(file);
  }
  // A firmware's own counter cannot tell work from waiting, or one hart from another.
  if (!report.harts.empty() && (report.instructions == 0 || report.harts.size() > 1 || !waits_.empty())) {
    report.instructions = 0;
    for (const Trace& hart : report.harts) report.instructions += hart.instructions;
  }
  return report;
}

}  // namespace onnx2rv::sim
