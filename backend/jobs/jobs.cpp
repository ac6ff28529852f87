#include "backend/jobs/jobs.h"

#include <algorithm>

#include "ir/builder.h"

namespace onnx2rv::backend {
namespace {

/// A barrier takes some dozens of instructions, and a part may take a routine of its own.
ir::Harts hartsFor(const CodeOptions& options) { return {options.harts, options.goal.size ? 20000.0 : 1000.0}; }

bool isQuantizedNest(const ir::Instruction& instruction) {
  const auto* compute = std::get_if<ir::Compute>(&instruction.operation);
  return compute != nullptr && compute->quantized;
}

ir::MemoryDemand demandWithAccesses(const Job& job) {
  ir::MemoryDemand demand = job.demand;
  for (const auto& [call, hart] : job.calls) {
    for (const auto& [pointee, traffic] : call.callee.usage->traffic) {
      const size_t* position = std::get_if<size_t>(&pointee);
      if (position == nullptr || *position >= call.arguments.size()) continue;
      const Argument& argument = call.arguments[*position];
      if (const auto* value = std::get_if<ir::Value>(&argument)) demand.accesses.emplace_back(*value, traffic.accesses);
      if (std::holds_alternative<Scratch>(argument)) demand.scratchAccesses += traffic.accesses;
    }
  }
  return demand;
}

const ir::Contraction* withConstantWeights(const ir::Instruction& instruction) {
  const auto* layer = std::get_if<ir::Contraction>(&instruction.operation);
  return layer != nullptr && layer->weights.isConstant() && !layer->lengths.any() && layer->weights.dim(0) == 1
             ? layer
             : nullptr;
}

int64_t sizeOf(const ir::Instruction* layer) { return layer->result.count(); }

std::unordered_map<ir::Value, std::vector<const ir::Instruction*>> sharersIn(const ir::Function& function) {
  std::unordered_map<ir::Value, std::vector<const ir::Instruction*>> sharers;
  for (const ir::BasicBlock& block : function.blocks) {
    for (const ir::Instruction& instruction : block.instructions) {
      if (const ir::Contraction* layer = withConstantWeights(instruction))
        sharers[layer->weights].push_back(&instruction);
    }
  }
  return sharers;
}

}  // namespace

JobGenerator::JobGenerator(Module& module, const ir::Function& function, const CodeOptions& options)
    : module_(module),
      goal_(options.goal),
      budget_(options.ram),
      idle_(idleRamOf(function)),
      harts_(hartsFor(options)),
      sharers_(sharersIn(function)),
      format_(options.format->start(module, function, goal_)) {
  const NumberFormat fixedPoint = q16Format();
  const bool hasQuantizedNests = std::ranges::any_of(function.blocks, [](const ir::BasicBlock& block) {
    return std::ranges::any_of(block.instructions, isQuantizedNest);
  });
  if (hasQuantizedNests && options.format->name != fixedPoint.name)
    ofQuantizedNests_ = fixedPoint.start(module, function, goal_);
}

Job JobGenerator::generate(const ir::Instruction& instruction, ir::Harts harts, double repeats) {
  FormatLowering& format = ofQuantizedNests_ && isQuantizedNest(instruction) ? *ofQuantizedNests_ : *format_;
  const Room room{idle_[instruction.result], budget_.mostGrowth, budget_.fastBytes.value_or(INT64_MAX),
                  budget_.holdsAllConstants};
  Goal goal = goal_;
  if (!goal.size) goal.repeats = goal.ram ? repeats : repeats * twinsOf(instruction);
  KernelContext context{module_, format, goal, describe(instruction.origins), std::nullopt, room};
  try {
    context.weightOrder = sharedOrderFor(context, instruction);
    return generateJob(context, instruction, harts);
  } catch (UserError& error) {
    error.prepend(context.origin);
    throw;
  }
}

double JobGenerator::twinsOf(const ir::Instruction& instruction) const {
  const ir::Contraction* layer = withConstantWeights(instruction);
  if (layer == nullptr) return 1;
  return static_cast<double>(std::ranges::count(sharers_.at(layer->weights), sizeOf(&instruction), sizeOf));
}

std::optional<WeightOrder> JobGenerator::sharedOrderFor(const KernelContext& context,
                                                        const ir::Instruction& instruction) {
  const ir::Contraction* layer = withConstantWeights(instruction);
  if (layer == nullptr) return std::nullopt;
  const auto [smallest, largest] = std::ranges::minmax(sharers_.at(layer->weights), {}, sizeOf);
  // Layers of one size agree in any case.
  if (sizeOf(smallest) == sizeOf(largest)) return std::nullopt;
  const auto [order, isNew] = sharedOrders_.try_emplace(layer->weights);
  if (isNew) order->second = weightOrderOf(context, std::get<ir::Contraction>(largest->operation), largest->result);
  return order->second;
}

Job JobGenerator::generateCopy(const ir::Move& move, const std::vector<ir::Origin>& origins) {
  return generate({move.to, copyOf(move.from), origins}, harts_.onlyOne(), 1);
}

Jobs generateJobs(const ir::Function& function, JobGenerator& generator) {
  Jobs jobs;
  const std::vector<double> runs = runsOfBlocks(function);
  for (ir::BlockId id = 0; id < function.blocks.size(); ++id) {
    for (const ir::Instruction& instruction : function.blocks[id].instructions)
      jobs.emplace(instruction.result, generator.generate(instruction, std::max(runs[id], 1.0)));
  }
  return jobs;
}

std::unordered_map<ir::Value, ir::MemoryDemand> demandsOf(const Jobs& jobs) {
  std::unordered_map<ir::Value, ir::MemoryDemand> demands;
  for (const auto& [result, job] : jobs) demands.emplace(result, demandWithAccesses(job));
  return demands;
}

}  // namespace onnx2rv::backend
