#include "driver/commands/run_summary.h"

#include <algorithm>

#include <cmath>
#include "driver/running/classes.h"

namespace onnx2rv::driver {

std::string millisecondsText(double milliseconds) {
  return milliseconds < 100 ? fmt::format("{:.3g}", milliseconds) : withCommas(std::llround(milliseconds));
}

std::string estimateText(const backend::TimeEstimate& estimate) {
  std::string text = withCommas(estimate.cycles) + " estimated cycles";
  if (estimate.stallCycles > 0)
    text += fmt::format(", {:.0f}% of them stalls",
                        100 * static_cast<double>(estimate.stallCycles) / static_cast<double>(estimate.cycles));
  if (const std::optional<double> milliseconds = estimate.milliseconds())
    text += fmt::format(" ({} ms at {:g} MHz, modelled)", millisecondsText(*milliseconds),
                        static_cast<double>(*estimate.clockHertz) / 1e6);
  return text;
}

std::string costText(const RunResult& result) {
  std::string instructions = withCommas(static_cast<int64_t>(result.instructions)) + " instructions";
  if (result.hartInstructions.size() > 1) {
    instructions += fmt::format(" ({} on the busiest of {} harts)",
                                withCommas(static_cast<int64_t>(std::ranges::max(result.hartInstructions))),
                                result.hartInstructions.size());
  }
  if (result.isTraced()) instructions += ", " + estimateText(result.estimate);
  if (!result.timing) return result.instructions > 0 ? instructions : "an unknown number of instructions";
  return fmt::format("{}{} cycles ({:.3f} ms at {:g} MHz)", result.instructions > 0 ? instructions + ", " : "",
                     withCommas(static_cast<int64_t>(result.timing->cycles)), result.timing->milliseconds(),
                     static_cast<double>(result.timing->clockHertz) / 1e6);
}

std::string placeText(const RunResult& result) {
  if (result.place.kind == sim::Place::Kind::Port) return "at " + result.place.port;
  return result.timing ? "in QEMU, which takes one cycle for each instruction" : "in QEMU";
}

Json costJson(const RunResult& result) {
  const sim::Place::Kind kind = result.place.kind;
  const std::optional<sim::Timing>& timing = result.timing;
  const backend::TimeEstimate& estimate = result.estimate;
  const char* const inQemu = kind == sim::Place::Kind::Twin ? "qemu-twin" : "qemu";
  return {{"ran_on", kind == sim::Place::Kind::Port ? "port" : inQemu},
          {"instructions", result.instructions == 0 ? Json() : Json(result.instructions)},
          {"hart_instructions", result.hartInstructions.empty() ? Json() : Json(result.hartInstructions)},
          {"estimated_cycles", result.isTraced() ? Json(estimate.cycles) : Json()},
          {"estimated_stall_cycles", result.isTraced() ? Json(estimate.stallCycles) : Json()},
          {"estimated_milliseconds", estimate.milliseconds() ? Json(*estimate.milliseconds()) : Json()},
          {"worst_milliseconds", estimate.worstMilliseconds() ? Json(*estimate.worstMilliseconds()) : Json()},
          {"cycles", timing ? Json(timing->cycles) : Json()},
          {"milliseconds", timing ? Json(timing->milliseconds()) : Json()},
          {"clock_hz", timing ? Json(timing->clockHertz) : Json()}};
}

Json runJson(const backend::Manifest& manifest, const RunResult& result) {
  Json json{{"status", result.status},     {"samples", result.samples},       {"stack_bytes_used", result.stackBytes},
            {"march", manifest.march},     {"precision", manifest.precision}, {"board", manifest.board},
            {"warnings", result.warnings}, {"outputs", Json::array()}};
  json.update(costJson(result));
  for (size_t index = 0; index < result.outputs.size(); ++index) {
    const auto& [type, values] = result.outputs[index];
    Json output{{"name", manifest.outputs[index].name}, {"type", nameOf(type)}, {"shape", values.dims()}};
    const std::vector<int64_t> positions = bestClass(values, classCountOf(manifest.outputs[index]));
    if (!positions.empty()) output["argmax"] = positions;
    json["outputs"].push_back(std::move(output));
  }
  return json;
}

}  // namespace onnx2rv::driver
