// What an inference cost and where it ran, as `run` and `verify` report them.
#pragma once

#include "driver/commands/shared.h"

namespace onnx2rv::driver {

/// Such as "1,200 instructions, 1,600 cycles (0.100 ms at 16 MHz)".
std::string costText(const RunResult& result);
/// Such as "in QEMU".
std::string placeText(const RunResult& result);
/// Both, as fields. What was not measured is null.
Json costJson(const RunResult& result);
/// Those, with the status and a summary of each output.
Json runJson(const sim::Manifest& manifest, const RunResult& result);

}  // namespace onnx2rv::driver
