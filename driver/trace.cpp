#include "driver/trace.h"

#include "ir/passes/passes.h"
#include "ir/text/printer.h"
#include "support/algorithms.h"

namespace onnx2rv::driver {
namespace {

constexpr std::string_view kEveryStep = "all";

}  // namespace

std::vector<std::string> passNames() {
  std::vector<std::string> names;
  for (const ir::Pass& pass : ir::allPasses()) appendOnce(names, std::string(pass.name));
  return names;
}

std::vector<std::string> traceableSteps() {
  std::vector<std::string> names = passNames();
  for (const std::string_view step :
       {kImportStep, kCalibrateStep, kStreamStep, kEncodeStep, kRewriteStep, kPlanStep, kEveryStep})
    names.emplace_back(step);
  return names;
}

bool IrTrace::wants(std::string_view step) const { return contains(steps_, step) || contains(steps_, kEveryStep); }

void IrTrace::operator()(std::string_view step, const ir::Function& function) const {
  if (wants(step)) listener_.show(fmt::format("; after {}\n{}\n", step, toText(function, {.abridges = true})));
}

void IrTrace::showPlan(const ir::Function& function, const ir::MemoryPlan& plan) const {
  if (!wants(kPlanStep)) return;
  ir::TextOptions options{.abridges = true};
  const auto placeText = [](int64_t place) {
    const size_t region = ir::regionAt(place);
    return fmt::format("{}{}", ir::offsetInRegion(place), region > 0 ? fmt::format(" in region {}", region) : "");
  };
  for (const auto& [value, offset] : plan.offsets)
    options.remarks[value] = fmt::format("{} bytes at {}", value.bytes(), placeText(offset));
  for (const auto& [result, offset] : plan.scratchOffsets)
    options.remarks[result] += fmt::format(", scratch at {}", placeText(offset));
  listener_.show(
      fmt::format("; after {}: the tensors take {} bytes\n{}\n", kPlanStep, plan.bytes, toText(function, options)));
}

}  // namespace onnx2rv::driver
