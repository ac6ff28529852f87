// What an inference cost and where it ran, as `run` and `verify` report them.
#pragma once

#include "driver/commands/model_files.h"

namespace onnx2rv::driver {

/// Sees the result as soon as the code has run, so that its warnings are told even if a later step fails.
using RunWatcher = std::function<void(const RunResult&)>;

/// Returns a text such as "1,200 instructions, 1,600 cycles (0.100 ms at 16 MHz)".
std::string costText(const RunResult& result);
/// Returns a text such as "in QEMU".
std::string placeText(const RunResult& result);
/// Both, as fields. What was not measured is null.
Json costJson(const RunResult& result);
/// Returns an estimate to three figures, or to the millisecond, since more would claim too much.
std::string millisecondsText(double milliseconds);
/// Returns a text such as "7,900,000 estimated cycles, 4% of them stalls (52.7 ms at 150 MHz, modelled)".
std::string estimateText(const backend::TimeEstimate& estimate);
/// Those, with the status and a summary of each output.
Json runJson(const backend::Manifest& manifest, const RunResult& result);

}  // namespace onnx2rv::driver
