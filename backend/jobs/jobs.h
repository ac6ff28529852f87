// The jobs of a whole function.
#pragma once

#include "backend/jobs/job.h"
#include "ir/memory/liveness.h"

namespace onnx2rv::backend {

/// What the model may do with RAM, beyond the least that it needs.
struct RamBudget {
  /// See Room::mostGrowth.
  int64_t mostGrowth = INT64_MAX;
  /// Constants become resident until the arena has this size.
  int64_t residentUpTo = 0;
  /// Whether the kernels may count on that for all their constants.
  bool holdsAllConstants = false;
  /// Whether the firmware copies the code to RAM as well.
  bool holdsCode = false;
  /// If this is set, the tensors take no more of the arena, and the rest go to the target's further RAM.
  std::optional<int64_t> fastBytes{};
};

/// What the user and the board decide about the code.
struct CodeOptions {
  Target target;
  const NumberFormat* format = &defaultFormatFor(target.isa);
  /// This is the prefix of every symbol.
  std::string name = "net";
  Goal goal{};
  int harts = 1;
  RamBudget ram{};
};

/// Writes the kernels of one function into a module.
class JobGenerator {
 public:
  /// The function's values must have their encodings.
  JobGenerator(Module& module, const ir::Function& function, const CodeOptions& options);

  const Module& module() const { return module_; }
  ir::Harts harts() const { return harts_; }
  /// The loops around the instruction run it `repeats` times.
  Job generate(const ir::Instruction& instruction, double repeats) { return generate(instruction, harts_, repeats); }
  /// Returns the job of a copy that the memory plan has not made needless. One hart does it.
  Job generateCopy(const ir::Move& move, const std::vector<ir::Origin>& origins);

 private:
  Job generate(const ir::Instruction& instruction, ir::Harts harts, double repeats);
  /// Counts the layers that will run the same routine as this one.
  double twinsOf(const ir::Instruction& instruction) const;
  /// The largest layer chooses the order in which one copy of the weights serves them all.
  std::optional<WeightOrder> sharedOrderFor(const KernelContext& context, const ir::Instruction& instruction);

  Module& module_;
  Goal goal_;
  RamBudget budget_;
  std::unordered_map<ir::Value, ir::IdleRam> idle_;
  ir::Harts harts_;
  /// These are the layers that weigh with each constant, as the bands of one layer do.
  std::unordered_map<ir::Value, std::vector<const ir::Instruction*>> sharers_;
  std::unordered_map<ir::Value, std::optional<WeightOrder>> sharedOrders_;
  std::unique_ptr<FormatLowering> format_;
  /// This computes the floats inside quantised nests. It is null if there are none, or if `format_` does the same.
  std::unique_ptr<FormatLowering> ofQuantizedNests_;
};

/// The jobs are listed by the results of their instructions.
using Jobs = std::unordered_map<ir::Value, Job>;

Jobs generateJobs(const ir::Function& function, JobGenerator& generator);

/// Brings together whole instructions that do not depend on each other, and gives each a hart of its own.
void placeSideBySide(ir::Function& function, Jobs& jobs, ir::Harts harts);

/// The demands come with the accesses that the kernels make.
std::unordered_map<ir::Value, ir::MemoryDemand> demandsOf(const Jobs& jobs);

}  // namespace onnx2rv::backend
