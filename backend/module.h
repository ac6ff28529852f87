// The routines and constants of one compiled model, and their assembly file.
#pragma once

#include <optional>
#include <string>
#include <unordered_map>
#include <vector>

#include "backend/machine/builder.h"
#include "ir/tensor.h"

namespace onnx2rv::backend {

/// Where a routine that we do not generate comes from.
enum class Library : uint8_t { Libgcc, Libm };

/// With more constants than this, a program's data may be out of its code's reach unless the far ones come last.
constexpr int64_t kMostNearBytes = INT32_MAX - (64 << 20);

/// The section of the far constants. A linker script that does not know it takes it for any other .rodata.
std::string farSectionOf(const std::string& prefix);
/// What GNU ld and lld add to their own script, given it with -T, to put that section after all the others.
std::string farLinkerScriptOf(const std::string& prefix);

class Module {
 public:
  /// `prefix` starts every symbol.
  Module(Isa isa, std::string prefix) : isa_(std::move(isa)), prefix_(std::move(prefix)) {}

  const Isa& isa() const { return isa_; }
  const std::string& prefix() const { return prefix_; }

  /// Ends a kernel, which returns its status if it has reported one. A kernel that exists already is shared.
  /// `kind` goes into its name, and `note` into the comment above it.
  Callee addKernel(MachineBuilder builder, const std::string& kind, const std::string& note);
  /// A routine that kernels call. `write` runs only the first time that the name is asked for.
  Callee helper(const std::string& name, const std::string& note, const std::function<void(MachineBuilder&)>& write);
  /// A function of the C API, named `prefix_name`.
  Callee addEntryPoint(MachineBuilder builder, const std::string& name, const std::string& note);
  /// A routine of a line or two of assembly, which touches no register. A program may define its own `replaceable` one.
  Callee addLeaf(const std::string& name, const std::string& note, const std::string& text, bool replaceable);
  Callee external(Library library, const std::string& symbol);

  /// Returns the symbol. Equal bytes are stored once.
  std::string addConstant(const ir::SharedBytes& bytes, const std::string& note);

  bool usesLibm() const { return usesLibm_; }
  int64_t constantBytes() const { return constantBytes_; }
  /// Whether the constants are too many to spell out.
  bool isLarge() const;
  /// Whether they have a section of their own, which may lie any distance from the code. A constant's symbol then
  /// names a 64-bit word near the code, which holds the distance from itself to the bytes. Ask once all are added.
  bool hasFarConstants() const { return isLarge() && isa_.xlen() == 64; }
  /// What `.incbin` reads: the constants, one after another.
  std::vector<std::span<const std::byte>> constantPieces() const;
  /// With no `constantsFile`, the constants are spelled out and the text stands alone.
  std::string assembly(const std::optional<std::string>& constantsFile) const;

 private:
  struct FinishedRoutine {
    Callee callee;
    bool exported;
    std::vector<std::string> notes;
    std::string text;
    bool weak = false;
  };
  struct Constant {
    std::string symbol;
    std::string note;
    ir::SharedBytes bytes;
  };

  /// Complete, but still on virtual registers.
  Routine routineOf(MachineBuilder builder) const;
  Callee add(Routine routine, const std::string& name, const std::string& note);
  std::string constantsAssembly(const std::optional<std::string>& constantsFile) const;

  Isa isa_;
  std::string prefix_;
  std::vector<FinishedRoutine> routines_;
  /// Indices into routines_: kernels by their code before allocation, helpers by their names.
  std::unordered_map<std::string, size_t> known_;
  std::vector<Constant> constants_;
  std::unordered_multimap<size_t, size_t> constantsByHash_;
  int64_t constantBytes_ = 0;
  bool usesLibm_ = false;
};

}  // namespace onnx2rv::backend
