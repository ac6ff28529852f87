#include "ir/passes/passes.h"

#include <algorithm>
#include <array>

#include "ir/verifier.h"
#include "support/error.h"

namespace onnx2rv::ir {
namespace {

constexpr std::array kPasses{
#define PASS(phase, name, run) Pass{Phase::phase, name, run},
#include "ir/passes/passes.def"
#undef PASS
};

Function runRow(const Pass& pass, Function function, const PassObserver& observer) {
  try {
    function = removeDeadCode(pass.run(std::move(function)));
    verify(function);
  } catch (const InternalError& error) {
    throw error.during(fmt::format("in the pass {}", pass.name));
  }
  if (observer) observer(pass.name, function);
  return function;
}

}  // namespace

std::span<const Pass> allPasses() { return kPasses; }

Function runPass(std::string_view name, Function function, const PassObserver& observer) {
  const auto* const pass = std::ranges::find(kPasses, name, &Pass::name);
  ensure(pass != kPasses.end(), "no pass has that name");
  return runRow(*pass, std::move(function), observer);
}

Function runPhase(Phase phase, Function function, const PassObserver& observer) {
  for (const Pass& pass : kPasses) {
    if (pass.phase == phase) function = runRow(pass, std::move(function), observer);
  }
  return function;
}

}  // namespace onnx2rv::ir
