#include "backend/module.h"

#include <fmt/format.h>

#include "backend/machine/passes.h"
#include "ir/error.h"

namespace onnx2rv::backend {
namespace {

/// Enough for every element type.
constexpr int kConstantAlignment = 8;

/// Bounds on the stack of Debian's libgcc and picolibc, with room to spare; the tests measure what is really used.
int64_t stackBoundOf(Library library, const std::string& symbol) {
  if (library == Library::Libgcc) return 160;
  // These reduce a huge argument in long arrays.
  const bool trigonometric = symbol.starts_with("sin") || symbol.starts_with("cos") || symbol.starts_with("tan");
  return trigonometric ? 1536 : 640;
}

std::string spelledOut(std::span<const std::byte> bytes) {
  constexpr size_t kBytesPerLine = 32;
  const size_t whole = bytes.size() / 4 * 4;
  std::string text;
  for (size_t offset = 0; offset < whole; offset += 4) {
    const int64_t word = ir::readElement(bytes.data() + offset, ir::ElementType::UInt32, 0).integer;
    const bool endsLine = (offset + 4) % kBytesPerLine == 0 || offset + 4 == whole;
    text += fmt::format("{}{:#010x}{}", offset % kBytesPerLine == 0 ? "    .word " : "", word, endsLine ? "\n" : ", ");
  }
  for (const std::byte last : bytes.subspan(whole)) text += fmt::format("    .byte {}\n", static_cast<int>(last));
  return text;
}

/// As a string of the assembler's.
std::string quotedForAssembler(std::string_view name) {
  std::string text = "\"";
  for (const char each : name) {
    const auto code = static_cast<unsigned char>(each);
    text += code < ' ' || each == '"' || each == '\\' ? fmt::format("\\{:03o}", code) : std::string(1, each);
  }
  return text + '"';
}

}  // namespace

std::string farSectionOf(const std::string& prefix) { return ".rodata." + prefix; }

/// Inserted after .bss, the section would come before `_end`, which a static glibc must reach. After .comment, GNU ld
/// has lost count of the address.
std::string farLinkerScriptOf(const std::string& prefix) {
  return fmt::format(R"(/* Give this to the linker with -T: it puts the weights after the program's own data. */
SECTIONS {{
  {0} ALIGN(DEFINED(__BSS_END__) ? MAX(., __BSS_END__) : ., CONSTANT(MAXPAGESIZE)) + CONSTANT(MAXPAGESIZE) : {{
    *({0})
  }}
}} INSERT AFTER .comment;
)",
                     farSectionOf(prefix));
}

Callee Module::addKernel(MachineBuilder builder, const std::string& kind, const std::string& note) {
  const bool reportsStatus = static_cast<bool>(builder.status());
  builder.leave(builder.status());
  Routine routine = routineOf(std::move(builder));
  std::string text = toAssembly(routine, "");
  if (const auto known = known_.find(text); known != known_.end()) {
    FinishedRoutine& same = routines_[known->second];
    if (same.notes.back() != note) same.notes.push_back(note);
    return same.callee;
  }
  add(std::move(routine), fmt::format("{}_{}", kind, routines_.size()), note);
  known_.emplace(std::move(text), routines_.size() - 1);
  routines_.back().callee.reportsStatus = reportsStatus;
  return routines_.back().callee;
}

Callee Module::helper(const std::string& name, const std::string& note,
                      const std::function<void(MachineBuilder&)>& write) {
  if (!known_.contains(name)) {
    MachineBuilder builder(isa_);
    write(builder);
    add(routineOf(std::move(builder)), name, note);
    known_[name] = routines_.size() - 1;
  }
  return routines_[known_[name]].callee;
}

Callee Module::addEntryPoint(MachineBuilder builder, const std::string& name, const std::string& note) {
  Routine routine = routineOf(std::move(builder));
  routine.exported = true;
  return add(std::move(routine), name, note);
}

Callee Module::addLeaf(const std::string& name, const std::string& note, const std::string& text, bool replaceable) {
  const Callee callee{fmt::format("{}_{}", prefix_, name), replaceable ? callerSavedRegisters() : RegisterSet()};
  routines_.push_back({.callee = callee, .exported = replaceable, .notes = {note}, .text = text, .weak = replaceable});
  return callee;
}

Callee Module::external(Library library, const std::string& symbol) {
  usesLibm_ = usesLibm_ || library == Library::Libm;
  return {symbol, callerSavedRegisters(), stackBoundOf(library, symbol)};
}

Routine Module::routineOf(MachineBuilder builder) const {
  Routine routine = std::move(builder).finish();
  removeDeadCode(routine);
  addVectorSettings(routine, isa_);
  return routine;
}

Callee Module::add(Routine routine, const std::string& name, const std::string& note) {
  schedule(routine, isa_);
  allocateVectorRegisters(routine, isa_);
  lengthenFarJumps(routine);
  allocateRegisters(routine, isa_);
  const RegisterSet clobbers = addFrame(routine, isa_);
  verify(routine, isa_);
  Callee callee{fmt::format("{}_{}", prefix_, name), clobbers, routine.frameBytes + routine.calleeStackBytes};
  routines_.push_back({callee, routine.exported, {note}, toAssembly(routine, fmt::format(".L{}_", routines_.size()))});
  return callee;
}

std::string Module::addConstant(const ir::SharedBytes& bytes, const std::string& note) {
  const auto requireAddressable = [&](int64_t size) {
    require(isa_.xlen() == 64 || size <= kMostNearBytes,
            "the weights take at least {} bytes, which is more than RV32 can address; use an RV64 --march", size);
  };
  requireAddressable(bytes.size());
  const size_t hash = std::hash<std::string_view>()(bytes.text());
  for (auto [same, end] = constantsByHash_.equal_range(hash); same != end; ++same) {
    const Constant& candidate = constants_[same->second];
    if (candidate.bytes.text() == bytes.text()) return candidate.symbol;
  }
  constantsByHash_.emplace(hash, constants_.size());
  constants_.push_back({fmt::format("{}_constant_{}", prefix_, constants_.size()), note, bytes});
  constantBytes_ = roundUp(constantBytes_, kConstantAlignment) + bytes.size();
  requireAddressable(constantBytes_);
  return constants_.back().symbol;
}

bool Module::isLarge() const {
  constexpr int64_t kMostSmallBytes = 16 << 20;
  return constantBytes_ > kMostSmallBytes;
}

std::vector<std::span<const std::byte>> Module::constantPieces() const {
  std::vector<std::span<const std::byte>> pieces;
  pieces.reserve(constants_.size());
  for (const Constant& constant : constants_) pieces.push_back(constant.bytes.view());
  return pieces;
}

std::string Module::assembly(const std::optional<std::string>& constantsFile) const {
  std::string text =
      fmt::format("# Generated by onnx2rv. Assemble with -march={} -mabi={}.\n\n", isa_.toolName(), isa_.abi());
  text += fmt::format("    .option norelax\n    .section .text.{}, \"ax\", @progbits\n", prefix_);
  // Callers are finished after their callees, and read better before them.
  for (const bool exported : {true, false}) {
    for (const FinishedRoutine& routine : routines_) {
      if (routine.exported != exported) continue;
      const std::string& symbol = routine.callee.symbol;
      text += fmt::format("\n# {}\n", fmt::join(routine.notes, "\n# "));
      if (exported) text += fmt::format("    .{} {}\n", routine.weak ? "weak" : "globl", symbol);
      text += fmt::format("    .type {0}, @function\n{0}:\n{1}    .size {0}, . - {0}\n", symbol, routine.text);
    }
  }
  return text + constantsAssembly(constantsFile) + "\n    .section .note.GNU-stack, \"\", @progbits\n";
}

std::string Module::constantsAssembly(const std::optional<std::string>& constantsFile) const {
  const auto section = [](const std::string& name) {
    return fmt::format("\n    .section {}, \"a\", @progbits\n", name);
  };
  std::string text;
  if (hasFarConstants()) {
    text += section(farSectionOf(prefix_) + ".near");
    text += fmt::format("\n# How far it is to each constant.\n    .balign {}\n", kConstantAlignment);
    for (const Constant& constant : constants_) text += fmt::format("{0}: .quad {0}_far - .\n", constant.symbol);
    text += "\n# Past 2 GiB, link with the script that `--emit lib` writes, which puts this section last.";
  }
  text += section(farSectionOf(prefix_));
  int64_t offset = 0;
  for (const auto& [symbol, note, bytes] : constants_) {
    text += fmt::format("\n# {}\n    .balign {}\n{}{}:\n", note, kConstantAlignment, symbol,
                        hasFarConstants() ? "_far" : "");
    if (constantsFile && bytes.size() > 0)
      text += fmt::format("    .incbin {}, {}, {}\n", quotedForAssembler(*constantsFile), offset, bytes.size());
    if (!constantsFile) text += spelledOut(bytes.view());
    offset += bytes.size();
  }
  return text;
}

}  // namespace onnx2rv::backend
