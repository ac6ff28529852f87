// Instructions that are too small to share among harts can still run beside each other, in waves.
#include <list>
#include <unordered_set>

#include "backend/jobs/jobs.h"
#include "support/algorithms.h"

namespace onnx2rv::backend {
namespace {

using namespace ir;

bool suitsOwnHart(const Instruction& instruction, const Job& job, Harts harts) {
  // This costs no code, so less work is enough than for a part.
  return !job.isShared && estimateInstructions(instruction) >= harts.leastInstructions / 4;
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

void placeInWaves(BasicBlock& block, Jobs& jobs, Harts harts) {
  std::list<Waiting> waiting;
  std::unordered_set<Value> unfinished;
  for (const Instruction& instruction : std::exchange(block.instructions, {})) {
    unfinished.insert(instruction.result);
    waiting.push_back(
        {instruction, operandsOf(instruction), suitsOwnHart(instruction, jobs.at(instruction.result), harts)});
  }
  while (!waiting.empty()) {
    const Wave wave = nextWave(waiting, unfinished, harts.count);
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

}  // namespace

void placeSideBySide(Function& function, Jobs& jobs, Harts harts) {
  if (harts.count == 1) return;
  for (BasicBlock& block : function.blocks) placeInWaves(block, jobs, harts);
}

}  // namespace onnx2rv::backend
