// A finished routine: instructions in the order in which they lie in memory. The printer and the encoder both read it.
#pragma once

#include <string>
#include <vector>

#include "backend/machine/routine.h"

namespace onnx2rv::backend {

/// A MachineInstruction without what only the passes need, at a third of its size.
struct BareInstruction {
  Opcode opcode;
  Reg result{};
  std::array<Reg, 3> sources{};
  /// A label, in a branch or a jump; an index into the listing's symbols, in a call or an address.
  int64_t immediate = 0;

  Form form() const { return factsOf(opcode).form; }
  bool takesLabel() const { return form() == Form::Branch || form() == Form::Jump; }
  bool takesSymbol() const { return form() == Form::Call || form() == Form::Address; }
};

struct Listing {
  /// What stands before the instruction at `position`.
  template <class Value>
  struct Mark {
    size_t position;
    Value value;
  };

  std::vector<BareInstruction> instructions;
  std::vector<std::string> symbols{};
  /// The listing has only the labels that something branches to. Both are sorted by position.
  std::vector<Mark<Label>> labels{};
  std::vector<Mark<std::string>> comments{};
};

/// The listing has the cold blocks after the others.
Listing listingOf(const Routine& routine);

/// GNU assembler syntax, without the routine's own label. `labelPrefix` keeps its labels apart from others'.
std::string toAssembly(const Listing& listing, const std::string& labelPrefix);
/// Returns the listing as text, for an assembler that is given Isa::toolName. Where that leaves out a core's part of C,
/// directives switch compression on around the instructions that may have it.
std::string toAssembly(const Listing& listing, const std::string& labelPrefix, const Isa& isa);

}  // namespace onnx2rv::backend
