// What to tell a user whose model does not fit the chip.
#pragma once

#include "driver/fitting.h"

namespace onnx2rv::driver {

/// Says what is needed, what there is and where the peak lies. Each remedy that it names has been compiled, and fits.
std::string describeMisfit(const Fitting& misfit, const frontend::ImportedModel& unquantized,
                           const CompileOptions& options);

}  // namespace onnx2rv::driver
