// Measures each layer of the ordinary firmware, through `net_step`.
#pragma once

#include <memory>

#include "driver/pipeline.h"
#include "driver/profile/cost.h"
#include "sim/device.h"

namespace onnx2rv::driver {

/// Sums over the inferences.
struct Readings {
  struct Layer {
    int64_t runs = 0;
    Cost cost{};
    /// The products, at the sizes that ran.
    double multiplyAccumulates = 0;
  };

  /// There is an entry for each layer of the program.
  std::vector<Layer> layers{};
  /// What belongs to no layer: entering and leaving the model, and the barriers of several harts.
  Cost rest{};
  int64_t inferences = 0;
};

/// A device that does each run of `device` twice, whole and then layer by layer, and adds what it sees to `readings`.
/// It reports the whole run. The cost of stepping itself is left out of the layers'.
std::unique_ptr<sim::Device> meterLayers(std::unique_ptr<sim::Device> device, const Compilation& compilation,
                                         Readings& readings);

}  // namespace onnx2rv::driver
