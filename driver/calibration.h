// Quantising a float model: the user's data and choices, checked and handed to the quantiser, and what it reports.
#pragma once

#include "driver/compilation.h"
#include "ir/quantization/quantizer.h"

namespace onnx2rv::driver {

/// Returns what the model's inputs want of data. That of a stream wants whole windows.
std::vector<data::WantedInput> wantedInputsOf(const frontend::ImportedModel& model);

/// Whether the options ask for integers that the model does not have, without the data to choose their scales.
bool lacksCalibration(const ir::Function& function, const CompileOptions& options);

/// The model's function must be optimised. The result has its roundings written out, for the passes to fuse.
ir::QuantizedFunction calibrate(const frontend::ImportedModel& model, const CompileOptions& options);

/// Adds what was asked of the quantiser to the manifest, and what it measured.
void describeQuantization(backend::Manifest& manifest, const std::optional<ir::QuantizationReport>& report,
                          const CompileOptions& options);

/// Returns int8 or int16, whichever is the narrowest that the function computes in, or nothing.
std::optional<ir::DataType> integersOf(const ir::Function& function);
/// The nodes that compute on floats, and so run in the wider format.
std::vector<ir::Origin> nodesOnFloats(const ir::Function& function);

}  // namespace onnx2rv::driver
