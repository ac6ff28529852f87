// A board's firmware at the other end of a UART.
#pragma once

#include <memory>

#include "backend/link/manifest.h"
#include "sim/device.h"
#include "support/os/line.h"

namespace onnx2rv::sim {

/// How long to keep asking, in seconds.
struct Patience {
  double forRun;
  double forOthers;
};

/// The first `reset` greets the board, and fails unless it holds the model that `link` names.
std::unique_ptr<Device> connectOverUart(std::unique_ptr<Line> line, const backend::SerialLink& link, Patience patience);

}  // namespace onnx2rv::sim
