// An inspection as programs read it.
#pragma once

#include <nlohmann/json_fwd.hpp>

#include "driver/inspection/inspection.h"

namespace onnx2rv::driver {

/// Fields may be added under the same number.
constexpr int kInspectionJsonVersion = 1;

nlohmann::ordered_json inspectionJson(const Inspection& inspection);
/// The vertices and edges of the drawing.
nlohmann::ordered_json graphJson(const Inspection& inspection);

}  // namespace onnx2rv::driver
