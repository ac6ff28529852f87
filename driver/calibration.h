// `--precision int8` on a float model: the user's data and choices, checked and handed to the pass.
#pragma once

#include "driver/compilation.h"

namespace onnx2rv::driver {

/// Checks the data against the model's inputs. `option` is how the user has given the files.
data::Samples samplesFor(const frontend::ImportedModel& model, const std::vector<data::Feed>& feeds,
                         std::string_view option);

/// Returns false for a model that came quantised, and fails for a float model without calibration data.
bool needsCalibration(const ir::Function& function, const CompileOptions& options);

/// The model's function must be optimised. The result has its quantisations written out, for the passes to fuse.
ir::Function calibrateModel(const frontend::ImportedModel& model, const CompileOptions& options);

bool hasQuantizedLayers(const ir::Function& function);
/// The nodes that compute on floats, and so run in the wider format.
std::vector<ir::Origin> nodesOnFloats(const ir::Function& function);

}  // namespace onnx2rv::driver
