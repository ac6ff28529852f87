// What one call of a routine takes: its cycles, and its traffic in each tensor and constant. It is counted from the
// code and from the trip counts that the generator gave, so it needs no emulator.
#pragma once

#include <map>
#include <set>
#include <span>
#include <string>
#include <variant>
#include <vector>

#include "backend/machine/reg.h"
#include "target/target.h"

namespace onnx2rv::backend {

struct MachineInstruction;
struct Routine;

/// What a pointer points into: the routine's argument with this position, or the constant with this symbol.
using Pointee = std::variant<size_t, std::string>;

/// All of it includes the routines that are called.
struct Usage {
  /// These are the core's own, with a memory that never waits.
  double cycles = 0;
  /// The least favourable data would add this many.
  double addedAtWorst = 0;
  /// These are the bytes of the code that runs at all, and those of all the instructions that run.
  double codeBytes = 0;
  double codeBytesRun = 0;
  std::map<Pointee, Traffic> traffic{};
};

/// Follows pointers through a routine as it is written, and counts the loads and stores that go through them.
class UsageMeter {
 public:
  void pointInto(Reg pointer, Pointee pointee);
  /// `bytes` is what the instruction moves, if it is a load or a store.
  void count(const MachineInstruction& instruction, double runs, double bytes);
  void countCall(const std::string& symbol, const Usage& callee, std::span<const Reg> arguments, double runs);
  void addAtWorst(double cycles) { usage_.addedAtWorst += cycles; }
  /// Takes over all but the amounts from `pattern`, for the traffic through this pointer.
  void describe(Reg pointer, const Traffic& pattern);
  /// Keeps the first walk that it is told of, which is the innermost.
  void describe(Reg pointer, const Traffic::Walk& walk);

  /// Returns the usage without the routine's own instructions, which are not final yet.
  Usage finish() &&;

 private:
  static constexpr int kNone = -1;
  int numberOf(Reg pointer) const {
    return pointer && pointer.id < std::ssize(numbers_) ? numbers_[pointer.id] : kNone;
  }
  void setNumber(Reg pointer, int number);

  Usage usage_;
  std::set<std::string> callees_;
  /// Each register has the position of its pointee here.
  std::vector<int> numbers_;
  std::vector<Pointee> pointees_;
};

/// Returns the whole usage of a routine whose registers have been allocated.
Usage usageOf(const Routine& routine, const Target& target);

}  // namespace onnx2rv::backend
