// A serial port of this computer.
#pragma once

#include <memory>

#include "support/os/line.h"

namespace onnx2rv {

/// Raw, with 8 data bits, no parity, one stop bit and no flow control.
std::unique_ptr<Line> openSerialPort(const std::string& path, int baud);

}  // namespace onnx2rv
