#include "tests/backend/assembler.h"

#include <fmt/format.h>

#include "backend/link/toolchain.h"
#include "support/algorithms.h"
#include "support/os/elf.h"
#include "support/os/output_file.h"

namespace onnx2rv::tests {

using namespace backend;

Bytes assembled(const std::string& text, const std::string& march, bool link) {
  const Isa isa = Isa::parse(march);
  const TemporaryFolder folder;
  const backend::Toolchain toolchain(isa, folder.path());
  // In a section of its own, which as does not pad.
  writeFile(folder / "code.s", ".section .text.code\n" + text + "\n");
  toolchain.run("as", {"-march=" + march, "-mno-relax", "code.s", "-o", "code.o"});
  if (link) toolchain.run("ld", {"-m", fmt::format("elf{}lriscv", isa.xlen()), "-e", "0", "code.o", "-o", "code"});
  const std::filesystem::path file = folder / (link ? "code" : "code.o");
  const std::string code = readElfSection(file, readLoadedSections(file).at(0));
  const auto bytes = std::as_bytes(std::span(code));
  return {bytes.begin(), bytes.end()};
}

std::vector<BareInstruction> examplesOf(const OpcodeFacts& row, std::array<int, 4> number) {
  using enum Opcode;
  const std::string_view name = row.mnemonic;
  const auto x = [&](int index) { return Reg::physical(Bank::Integer, number[index]); };
  const auto f = [&](int index) { return Reg::physical(Bank::Float, number[index]); };
  const auto v = [&](int index) { return Reg::physical(Bank::Vector, number[index]); };
  const Reg result = Reg::physical(row.resultBank, number[0]);
  const bool floats = name.starts_with("vf") || name.starts_with("vmf");
  const auto source = [&](int index) {
    if (row.isVector()) return name.ends_with(".s.x") ? x(index) : name.ends_with(".s.f") ? f(index) : v(index);
    const bool fromInteger =
        row.form == Form::Unary && contains(std::string_view("xwlu"), name.back()) && row.resultBank == Bank::Float;
    return (row.extension == "f" || row.extension == "d" || row.extension == "zfhmin") && !fromInteger ? f(index)
                                                                                                       : x(index);
  };
  const auto one = [&](Reg to, std::array<Reg, 3> sources, int64_t immediate = 0) {
    return std::vector{BareInstruction{row.opcode, to, sources, immediate}};
  };
  const Reg spacing = name.starts_with("vlux")                                          ? v(3)
                      : name.substr(std::min<size_t>(name.size(), 2)).starts_with("se") ? x(3)
                                                                                        : Reg{};
  switch (row.form) {
    case Form::Upper:
    case Form::Address:
    case Form::Nullary: return one(result, {});
    case Form::Immediate:
    case Form::Load: return one(result, {x(1)});
    case Form::Store: return one({}, {x(1), Reg::physical(row.resultBank, number[2])});
    case Form::Branch: return one({}, {x(1), x(2)});
    case Form::Unary:
    case Form::Truncate: return one(result, {source(1)});
    case Form::Binary: return one(result, {source(1), source(2)});
    case Form::Ternary: return one(result, {f(1), f(2), f(3)});
    case Form::VectorLoad: return one(result, {x(1), spacing});
    case Form::VectorStore: return one({}, {x(1), v(2), spacing});
    case Form::VectorSetting:
      if (row.opcode == Vsetvli) return one(result, {x(1)}, VectorSetting{1, 0}.pack());
      return one({}, {}, VectorSetting{1, 0}.pack());
    case Form::VectorBinary:
    case Form::VectorAccumulate:
    case Form::VectorMerge:
    case Form::VectorSplat: break;
    default: return one({}, {});
  }
  std::vector<Reg> operands{floats ? f(2) : x(2)};
  if (!contains(std::array{Vrsub, Vfrsub, Vfrdiv, Vmsgt, Vmsgtu, Vmfgt, Vmfge, Vfmv, Vfmerge}, row.opcode))
    operands.push_back(v(2));
  if (row.immediates != Short::None) operands.emplace_back();
  std::vector<BareInstruction> examples;
  for (const Reg operand : operands) {
    const Reg third = row.form == Form::VectorAccumulate ? result
                      : row.form == Form::VectorMerge    ? Reg::physical(Bank::Vector, 0)
                                                         : Reg{};
    examples.push_back(row.form == Form::VectorSplat ? one(result, {operand})[0]
                                                     : one(result, {v(1), operand, third})[0]);
  }
  return examples;
}

Listing alone(const BareInstruction& instruction) {
  Listing listing{{instruction}};
  if (instruction.takesLabel()) listing.labels.push_back({0, 0});
  if (instruction.takesSymbol()) listing.symbols.emplace_back("elsewhere");
  return listing;
}

std::string assemblyOf(const std::vector<Listing>& listings) {
  std::string text;
  for (const Listing& listing : listings) text += toAssembly(listing, fmt::format(".L{}_", text.size()));
  return text;
}

}  // namespace onnx2rv::tests
