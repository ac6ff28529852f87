// The verifier of schedules, on plans that are wrong on purpose.
#include "backend/schedule/schedule.h"

#include <gtest/gtest.h>

#include "support/error.h"

namespace onnx2rv::tests {
namespace {

using backend::Region;
using backend::Schedule;
using backend::Step;
using backend::verifySchedule;

/// A new value of sixteen bytes.
Region regionAt(int64_t offset) { return {ir::Value(ir::ElementType::Int32, {4}), offset, 16}; }

Step stepFrom(const backend::Operand& operand, const Region& result, int hart = 0) {
  return {.calls = {{{}, {}, hart}}, .facts = {}, .effects = {{operand}, result}};
}

Schedule scheduleOf(const Region& input, std::vector<Step> steps, std::vector<Region> outputs) {
  Schedule schedule{};
  schedule.stages = {{.steps = std::move(steps), .liveOut = std::move(outputs)}};
  schedule.progressOffset = 256;
  schedule.liveIn = {input};
  return schedule;
}

TEST(ScheduleVerifier, RefusesAWriteOverWhatALaterStepReads) {
  const auto writingAt = [](int64_t offset) {
    const Region input = regionAt(0);
    const Region first = regionAt(16);
    const Region second = regionAt(offset);
    return scheduleOf(input, {stepFrom({input}, first), stepFrom({first}, second), stepFrom({input}, regionAt(64))},
                      {});
  };
  EXPECT_NO_THROW(verifySchedule(writingAt(32)));
  EXPECT_THROW(verifySchedule(writingAt(0)), InternalError);
}

TEST(ScheduleVerifier, RefusesAWriteOverAnOutputOrBeyondTheArena) {
  const auto writingAt = [](int64_t offset) {
    const Region input = regionAt(0);
    const Region output = regionAt(16);
    return scheduleOf(input, {stepFrom({input}, output), stepFrom({input}, regionAt(offset))}, {output});
  };
  EXPECT_NO_THROW(verifySchedule(writingAt(240)));
  EXPECT_THROW(verifySchedule(writingAt(28)), InternalError);
  EXPECT_THROW(verifySchedule(writingAt(244)), InternalError);
}

TEST(ScheduleVerifier, AllowsOnlyTheOverlapsThatAKernelBears) {
  const Region input = regionAt(32);
  const auto with = [&](const backend::Operand& operand, int64_t offset) {
    return scheduleOf(input, {stepFrom(operand, regionAt(offset))}, {});
  };
  EXPECT_NO_THROW(verifySchedule(with({input, true}, 32)));
  EXPECT_THROW(verifySchedule(with({input, false}, 32)), InternalError);
  EXPECT_THROW(verifySchedule(with({input, true}, 28)), InternalError);
  EXPECT_THROW(verifySchedule(with({input, false, 8}, 28)), InternalError);
  Schedule trailing = with({input, false, 8}, 24);
  EXPECT_NO_THROW(verifySchedule(trailing));
  trailing.stages[0].steps[0].calls.push_back({{}, {}, 1});
  EXPECT_THROW(verifySchedule(trailing), InternalError);
}

TEST(ScheduleVerifier, RefusesAWriteOverWhatAnotherHartIsUsing) {
  const Region input = regionAt(0);
  Schedule schedule = scheduleOf(input, {stepFrom({input}, regionAt(16)), stepFrom({input, true}, regionAt(0), 1)}, {});
  EXPECT_NO_THROW(verifySchedule(schedule));
  std::vector<Step>& steps = schedule.stages[0].steps;
  steps[1].besidePrevious = true;
  EXPECT_THROW(verifySchedule(schedule), InternalError);
  steps[1].effects.result = regionAt(32);
  EXPECT_NO_THROW(verifySchedule(schedule));
  steps[0].effects.scratch = steps[1].effects.scratch = {{}, 64, 8};
  EXPECT_THROW(verifySchedule(schedule), InternalError);
}

TEST(ScheduleVerifier, RefusesALoopThatOverwritesWhatItsNextIterationReads) {
  const auto writingAt = [](int64_t offset) {
    const Region input = regionAt(0);
    const Region first = regionAt(16);
    Schedule schedule = scheduleOf(input, {}, {});
    schedule.stages[0].successors = {1};
    schedule.stages.push_back({.steps = {}, .successors = {2, 3}});
    schedule.stages.push_back(
        {.steps = {stepFrom({input}, first), stepFrom({first}, regionAt(offset))}, .successors = {1}});
    schedule.stages.emplace_back();
    return schedule;
  };
  EXPECT_NO_THROW(verifySchedule(writingAt(32)));
  EXPECT_THROW(verifySchedule(writingAt(0)), InternalError);
}

}  // namespace
}  // namespace onnx2rv::tests
