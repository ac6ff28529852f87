// The routines and constants of one compiled model. They become assembly text, or an object (object/object_file.h).
#pragma once

#include <optional>
#include <set>
#include <string>
#include <unordered_map>
#include <vector>

#include "backend/machine/builder.h"
#include "backend/machine/listing.h"
#include "ir/tensor.h"
#include "target/target.h"

namespace onnx2rv::backend {

/// The library from which a routine that we do not generate comes.
enum class Library : uint8_t { Libgcc, Libm };

/// Who sees a symbol. A program may define its own in place of a weak one.
enum class Linkage : uint8_t { Local, Global, Weak };

struct FinishedRoutine {
  Callee callee;
  Linkage linkage;
  /// What it is for: of a kernel, the nodes of each layer that uses it.
  std::vector<std::string> notes;
  Listing listing;
};

struct ModuleConstant {
  std::string symbol;
  std::string note;
  SharedBytes bytes;
};

struct LibmCall {
  std::string symbol;
  /// The first note of the routine that makes it.
  std::string origin;
};

/// Enough for every element type.
constexpr int kConstantAlignment = 8;

/// With more constants than this, a program's data may be out of its code's reach unless the far ones come last.
constexpr int64_t kMostNearBytes = INT32_MAX - (64 << 20);

/// The section of the far constants. A linker script that does not know it takes it for any other .rodata.
std::string farSectionOf(const std::string& prefix);
/// Names the section of the other constants, in a module that has far ones.
std::string nearSectionOf(const std::string& prefix);
/// What GNU ld and lld add to their own script, given it with -T, to put the far section after all the others.
std::string farLinkerScriptOf(const std::string& prefix);

class Module {
 public:
  /// `prefix` starts every symbol.
  Module(Target target, std::string prefix) : target_(std::move(target)), prefix_(std::move(prefix)) {}

  const Target& target() const { return target_; }
  const Isa& isa() const { return target_.isa; }
  const std::string& prefix() const { return prefix_; }

  /// Ends a kernel, which returns its status if it has reported one. A kernel that exists already is shared.
  /// `name` says what it computes, and gets a number if another kernel has it. `note` goes into the comment above it.
  Callee addKernel(MachineBuilder builder, const std::string& name, const std::string& note);
  /// Does the same, but adds and returns nothing if the kernel needs more vector registers than there are.
  std::optional<Callee> tryToAddKernel(MachineBuilder builder, const std::string& name, const std::string& note);
  /// A routine that kernels call. `write` runs only the first time that the name is asked for.
  Callee helper(const std::string& name, const std::string& note, const std::function<void(MachineBuilder&)>& write);
  /// A function of the C API, named `prefix_name`.
  Callee addEntryPoint(MachineBuilder builder, const std::string& name, const std::string& note);
  /// A routine of an instruction or two, which touches no register.
  Callee addLeaf(const std::string& name, const std::string& note, std::vector<BareInstruction> instructions,
                 Linkage linkage);
  Callee external(Library library, const std::string& symbol);

  /// Returns the symbol. Equal bytes are stored once.
  std::string addConstant(const SharedBytes& bytes, const std::string& note);

  struct PlaceInConstant {
    std::string symbol;
    int64_t offset;
  };
  /// Returns where a constant already holds these bytes, at a whole number of words from its start.
  std::optional<PlaceInConstant> findInConstants(std::span<const std::byte> bytes) const;

  /// Returns the routines as they lie in memory, with the exported ones first.
  std::vector<const FinishedRoutine*> routinesInOrder() const;
  std::string codeSection() const { return ".text." + prefix_; }
  int codeAlignment() const { return isa().canCompress() ? 2 : 4; }
  /// The first, if there is any.
  std::optional<LibmCall> findLibmCall() const;

  const std::vector<ModuleConstant>& constants() const { return constants_; }
  /// The name of its bytes.
  std::string labelOf(const ModuleConstant& constant) const {
    return constant.symbol + (hasFarConstants() ? "_far" : "");
  }
  int64_t constantBytes() const { return constantBytes_; }
  /// Whether the constants are too many to spell out.
  bool isLarge() const;
  /// Whether they have a section of their own, which may lie any distance from the code. A constant's symbol then
  /// names a 64-bit word near the code, which holds the distance from itself to the bytes. Ask once all are added.
  bool hasFarConstants() const { return isLarge() && isa().xlen() == 64; }

  // assembly.cpp
  /// What `.incbin` reads: the constants, one after another.
  std::vector<std::span<const std::byte>> constantPieces() const;
  /// With no `constantsFile`, the constants are spelled out and the text stands alone.
  std::string assembly(const std::optional<std::string>& constantsFile) const;

 private:
  /// Complete, but still on virtual registers.
  Routine routineOf(MachineBuilder builder) const;
  std::optional<Callee> add(Routine routine, const std::string& name, const std::string& note);

  Target target_;
  std::string prefix_;
  std::vector<FinishedRoutine> routines_;
  /// Indices into routines_: kernels by their code before allocation, helpers by their names.
  std::unordered_map<std::string, size_t> known_;
  std::unordered_map<std::string, int> kernelsByName_;
  std::vector<ModuleConstant> constants_;
  std::unordered_multimap<size_t, size_t> constantsByHash_;
  int64_t constantBytes_ = 0;
  std::set<std::string> libmSymbols_;
};

}  // namespace onnx2rv::backend
