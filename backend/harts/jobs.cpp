#include "backend/harts/jobs.h"

#include <list>
#include <unordered_set>
#include <utility>

#include "backend/sized_job.h"

namespace onnx2rv::backend {
namespace {

using namespace ir;

Kernel kernelOf(const KernelContext& context, const Instruction& instruction) {
  return std::visit([&](const auto& operation) { return generateKernel(context, operation, instruction.result); },
                    instruction.operation);
}

/// The largest part, if the parts are of a contraction and all have the whole's weights.
const Instruction* patternOf(const Instruction& whole, const std::vector<Share>& shares) {
  const auto* contraction = std::get_if<Contraction>(&whole.operation);
  const Instruction* largest = nullptr;
  for (const Share& share : shares) {
    for (const Part& part : share.parts) {
      const auto* own = std::get_if<Contraction>(&part.instruction.operation);
      if (contraction == nullptr || own == nullptr || own->weights != contraction->weights) return nullptr;
      if (largest == nullptr || part.instruction.result.count() > largest->result.count()) largest = &part.instruction;
    }
  }
  return largest;
}

/// A result can replace an operand element by element, but cannot trail it: one hart would overtake another's reads.
std::vector<Value> replaceableOperands(const KernelContext& context, const Instruction& instruction) {
  if (const auto* compute = std::get_if<Compute>(&instruction.operation))
    return demandOf(context, *compute, instruction.result).inPlace;
  const auto& contraction = std::get<Contraction>(instruction.operation);
  const Value& residual = contraction.residual;
  if (!residual || residual == contraction.input || residual == contraction.weights) return {};
  return {residual};
}

/// Points the call at the whole tensors. The hart's buffer lies at `buffer` in the scratch, and its kernels' at
/// `scratch`.
HartCall relocated(KernelCall call, const Part& part, const NumberFormat& format, int64_t buffer, int64_t scratch) {
  std::vector<int64_t> offsets;
  for (Argument& argument : call.arguments) {
    int64_t& offset = offsets.emplace_back(std::holds_alternative<Scratch>(argument) ? scratch : 0);
    const auto* value = std::get_if<Value>(&argument);
    if (value == nullptr || !part.windows.contains(*value)) continue;
    const Window& window = part.windows.at(*value);
    offset = window.whole ? window.offset * bytesOf(format.storageOf(value->type())) : buffer;
    argument = window.whole ? Argument(window.whole) : Scratch{};
  }
  return {std::move(call), std::move(offsets)};
}

Job dividedJob(KernelContext context, const Instruction& instruction, const std::vector<Share>& shares) {
  Job job{.calls = {}, .demand = {.inPlace = replaceableOperands(context, instruction)}, .divided = true};
  context.pattern = patternOf(instruction, shares);
  for (int hart = 0; hart < std::ssize(shares); ++hart) {
    const int64_t buffer = job.demand.scratchBytes;
    const int64_t scratch = roundUp(buffer + shares[hart].bufferBytes, kArenaAlignment);
    int64_t scratchBytes = 0;
    for (const Part& part : shares[hart].parts) {
      for (const auto& [value, window] : part.windows) {
        if (window.whole) context.format.notePart(value, window.whole);
      }
      Kernel kernel = kernelOf(context, part.instruction);
      scratchBytes = std::max(scratchBytes, kernel.demand.scratchBytes);
      for (KernelCall& call : kernel.calls)
        job.calls.emplace_back(relocated(std::move(call), part, context.format, buffer, scratch)).hart = hart;
    }
    job.demand.scratchBytes = roundUp(scratch + scratchBytes, kArenaAlignment);
  }
  return job;
}

bool suitsOwnHart(const Instruction& instruction, const Job& job, Crew crew) {
  if (job.divided) return false;
  const auto* compute = std::get_if<Compute>(&instruction.operation);
  const double work =
      compute != nullptr ? workOf(*compute) : workOf(std::get<Contraction>(instruction.operation), instruction.result);
  // It costs no code, so less is enough than for a part.
  return work >= crew.leastWork / 4;
}

struct Waiting {
  Instruction instruction;
  std::vector<Value> operands;
  bool suits;

  /// Beside such a reader, an update would have to copy what it could have changed in place.
  bool readsWhatIsUpdatedBy(const Waiting& other) const {
    const auto* compute = std::get_if<Compute>(&other.instruction.operation);
    return compute != nullptr && compute->initial && !compute->initial.isConstant() &&
           contains(operands, compute->initial);
  }
};

using Wave = std::vector<std::list<Waiting>::iterator>;

/// The first instruction that waits, and those that can run beside it.
Wave nextWave(std::list<Waiting>& waiting, const std::unordered_set<Value>& unfinished, int harts) {
  // An instruction that moves far up keeps its result alive for long.
  constexpr int kFarthestMove = 32;
  Wave wave{waiting.begin()};
  if (!wave[0]->suits) return wave;
  auto next = std::next(waiting.begin());
  for (int moved = 0; next != waiting.end() && moved < kFarthestMove && std::ssize(wave) < harts; ++next, ++moved) {
    const bool ready =
        std::ranges::none_of(next->operands, [&](const Value& operand) { return unfinished.contains(operand); });
    const bool clashes = std::any_of(waiting.begin(), next, [&](const Waiting& earlier) {
      return earlier.readsWhatIsUpdatedBy(*next) || next->readsWhatIsUpdatedBy(earlier);
    });
    if (next->suits && ready && !clashes) wave.push_back(next);
  }
  return wave;
}

void moveToHart(Job& job, const Wave& wave, int hart) {
  for (HartCall& call : job.calls) call.hart = hart;
  job.demand.besidePrevious = hart > 0;
  job.demand.overlaps.clear();
  std::erase_if(job.demand.inPlace, [&](const Value& operand) {
    return std::ranges::count_if(wave, [&](const auto& member) { return contains(member->operands, operand); }) > 1;
  });
}

}  // namespace

Crew crewFor(int harts, Goal goal) {
  // A meeting takes some dozens of instructions, and a part may take a routine of its own.
  return {harts, goal.size ? 20000.0 : 1000.0};
}

Job generateJob(const KernelContext& context, const Instruction& instruction, Crew crew) {
  const auto* contraction = std::get_if<Contraction>(&instruction.operation);
  if (contraction != nullptr && (contraction->lengths.images || contraction->lengths.rows))
    return generateSizedJob(context, *contraction, instruction.result, crew);
  // Parts have fixed shapes.
  if (crew.harts > 1 && (contraction == nullptr || !contraction->lengths.any())) {
    const std::vector<Share> shares =
        std::visit([&](const auto& operation) { return divide(operation, instruction.result, context.format, crew); },
                   instruction.operation);
    if (shares.size() > 1) return dividedJob(context, instruction, shares);
  }
  Kernel kernel = kernelOf(context, instruction);
  Job job{{}, std::move(kernel.demand)};
  for (const KernelCall& call : kernel.calls) job.calls.push_back({call, std::vector<int64_t>(call.arguments.size())});
  return job;
}

void placeSideBySide(BasicBlock& block, std::unordered_map<Value, Job>& jobs, Crew crew) {
  std::list<Waiting> waiting;
  std::unordered_set<Value> unfinished;
  for (const Instruction& instruction : std::exchange(block.instructions, {})) {
    unfinished.insert(instruction.result);
    waiting.push_back(
        {instruction, operandsOf(instruction), suitsOwnHart(instruction, jobs.at(instruction.result), crew)});
  }
  while (!waiting.empty()) {
    const Wave wave = nextWave(waiting, unfinished, crew.harts);
    if (wave.size() > 1) {
      for (int hart = 0; hart < std::ssize(wave); ++hart)
        moveToHart(jobs.at(wave[hart]->instruction.result), wave, hart);
    }
    // A member leaves the list only now, because each move looks at the operands of all the others.
    for (const auto& member : wave) {
      unfinished.erase(member->instruction.result);
      block.instructions.push_back(std::move(member->instruction));
      waiting.erase(member);
    }
  }
}

}  // namespace onnx2rv::backend
