// The time of one inference, from what each kernel's code says of its cycles and its traffic.
#include <set>

#include "backend/schedule/schedule.h"

namespace onnx2rv::backend {
namespace {

/// A call loads its arguments and jumps.
constexpr double kCyclesAtCall = 12;

class TimeEstimator {
 public:
  TimeEstimator(const Module& module, InputData data) : target_(module.target()), isWorst_(data == InputData::Worst) {
    for (const ModuleConstant& constant : module.constants())
      sizes_[constant.symbol] = static_cast<double>(constant.bytes.size());
  }

  ScheduleEstimate run(const Schedule& schedule) && {
    for (const Stage& stage : schedule.stages) {
      // A loop's first iteration fills the cache, and its second stands for all the others.
      std::vector<double> stalls(stage.steps.size());
      for (const double weight : {std::min(stage.runs, 1.0), stage.runs - 1}) {
        for (size_t index = 0; weight > 0 && index < stalls.size(); ++index)
          stalls[index] += stallsOf(stage.steps[index], weight);
      }
      for (size_t index = 0; index < stalls.size(); ++index) {
        result_.steps.push_back({busyCyclesOf({&stage.steps[index], 1}), stalls[index] / std::max(stage.runs, 1.0)});
        result_.total.stalls += stalls[index];
      }
      for (std::span steps(stage.steps); !steps.empty(); steps = steps.subspan(firstWaveOf(steps).size()))
        result_.total.busy += stage.runs * busyCyclesOf(firstWaveOf(steps));
    }
    // The other layers' time depends a little on the data too, as that of a branch on a sign does.
    constexpr double kWorstMargin = 1.04;
    if (isWorst_ && skipsZeros_) result_.total.busy *= kWorstMargin;
    return std::move(result_);
  }

 private:
  double busyCyclesOf(std::span<const Step> wave) const {
    std::map<int, double> ofHarts;
    double slowest = 0;
    for (const Step& step : wave) {
      for (const ScheduledCall& call : step.calls) {
        const Usage& usage = *call.callee.usage;
        ofHarts[call.hart] += usage.cycles + (isWorst_ ? usage.addedAtWorst : 0) + kCyclesAtCall;
        slowest = std::max(slowest, ofHarts[call.hart]);
      }
    }
    return slowest;
  }

  /// Harts share the flash, so all their stalls add up. Returns those of `weight` runs of the step.
  double stallsOf(const Step& step, double weight) {
    double stalls = 0;
    for (const ScheduledCall& call : step.calls) {
      const Usage& usage = *call.callee.usage;
      skipsZeros_ |= usage.addedAtWorst > 0;
      stalls += stallsOfCode(call.callee);
      std::set<int64_t> walked;
      for (auto [pointee, traffic] : usage.traffic) {
        if (isWorst_) traffic.skips.reset();
        if (const auto* symbol = std::get_if<std::string>(&pointee)) {
          stalls += stallsInFlash(*symbol, sizes_[*symbol], traffic, target_.flash.waits);
        } else if (std::get<size_t>(pointee) < call.arguments.size()) {
          const Location& location = call.arguments[std::get<size_t>(pointee)];
          // A result that takes its operand's place is stored to the line that has just been loaded.
          if (traffic.walk && location.symbol.empty() && !walked.insert(location.offset).second) traffic.walk.reset();
          stalls += stallsOfArgument(location, traffic, weight);
        }
      }
    }
    return weight * stalls;
  }

  /// A kernel's loops fit any cache, and its first pass through them is in order.
  double stallsOfCode(const Callee& callee) {
    const Usage& usage = *callee.usage;
    const Traffic fetches{.bytes = usage.codeBytesRun, .heldBytes = 0, .cyclesPerByte = Traffic::kBurst};
    return stallsInFlash(callee.symbol, usage.codeBytes, fetches, target_.flash.codeWaits);
  }

  double stallsOfArgument(const Location& location, Traffic traffic, double weight) {
    if (!location.symbol.empty()) {
      const double stalls = stallsInFlash(location.symbol, sizes_[location.symbol], traffic, target_.flash.waits);
      result_.stallsOfConstants[location.symbol] += weight * stalls;
      return stalls;
    }
    // A tensor has just been written or read, and kernels read only its last few rows again.
    const size_t region = ir::regionAt(location.offset);
    traffic.heldBytes = traffic.heldBytes.value_or(0);
    return onnx2rv::stallsOf(traffic, static_cast<double>(location.bytes),
                             (region == 0 ? target_.ram : target_.moreRam.at(region - 1)).waits, 0);
  }

  double stallsInFlash(const std::string& symbol, double size, const Traffic& traffic, std::span<const Waits> levels) {
    const auto [lastUse, isFirst] = lastUses_.try_emplace(symbol, 0);
    const double since = isFirst ? std::numeric_limits<double>::infinity() : bytesPassed_ - lastUse->second;
    bytesPassed_ += std::min(size, traffic.bytes);
    lastUse->second = bytesPassed_;
    return onnx2rv::stallsOf(traffic, size, levels, since);
  }

  const Target& target_;
  bool isWorst_;
  bool skipsZeros_ = false;
  std::unordered_map<std::string, double> sizes_;
  /// Time is told by the bytes of flash that have gone through the cache.
  double bytesPassed_ = 0;
  std::unordered_map<std::string, double> lastUses_;
  ScheduleEstimate result_;
};

}  // namespace

ScheduleEstimate estimateTime(const Schedule& schedule, const Module& module, InputData data) {
  return TimeEstimator(module, data).run(schedule);
}

}  // namespace onnx2rv::backend
