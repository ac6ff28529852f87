// Spends the RAM that a model does not need on copies of its constants.
#include "backend/schedule/schedule.h"
#include "support/rounding.h"

namespace onnx2rv::backend {

void chooseResidents(Schedule& schedule, const Module& module, int64_t mostArenaBytes) {
  if (mostArenaBytes <= schedule.arenaBytes()) return;
  std::map<std::string, double> stalls = estimateTime(schedule, module).stallsOfConstants;
  std::vector<const ModuleConstant*> candidates;
  for (const ModuleConstant& constant : module.constants()) {
    if (stalls[constant.symbol] > 0) candidates.push_back(&constant);
  }
  std::ranges::stable_sort(candidates, std::greater(), [&](const ModuleConstant* constant) {
    return stalls[constant->symbol] / static_cast<double>(constant->bytes.size());
  });

  std::unordered_map<std::string, Resident> chosen;
  for (const ModuleConstant* constant : candidates) {
    const Resident resident{constant->symbol, schedule.arenaBytes(), static_cast<int64_t>(constant->bytes.size())};
    if (resident.end() > mostArenaBytes) continue;
    schedule.residents.push_back(resident);
    chosen.emplace(resident.symbol, resident);
  }

  for (Stage& stage : schedule.stages) {
    for (Step& step : stage.steps) {
      for (ScheduledCall& call : step.calls) {
        for (Location& location : call.arguments) {
          if (const auto found = chosen.find(location.symbol); found != chosen.end())
            location = {found->second.offset + location.offset, {}, found->second.bytes};
        }
      }
    }
  }
}

}  // namespace onnx2rv::backend
